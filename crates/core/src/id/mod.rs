#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "serde")]
mod serde;
#[cfg(feature = "sqlx")]
mod sqlx;
mod text;

use alloc::borrow::ToOwned;
use alloc::format;
use core::fmt;
use core::num::IntErrorKind;
use core::str::FromStr;

pub use text::IdText;

use crate::{Error, Result};

/// A Snowflake ID: a number from 0 to 2<sup>63</sup> - 1, so it fits `i64`, `u64` and `bigint`.
///
/// It prints and parses as a decimal. With the `serde` feature it is a decimal string in JSON,
/// because JavaScript rounds large numbers; reading accepts a string or a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Id(pub(crate) u64);

impl Id {
    /// The largest ID.
    pub const MAX: Self = Self(i64::MAX as u64);

    /// The ID as a `bigint`. It is never negative.
    #[inline]
    pub const fn as_i64(self) -> i64 {
        self.0 as i64
    }

    /// The ID as an unsigned number.
    #[inline]
    pub const fn as_u64(self) -> u64 {
        self.0
    }

    #[inline]
    fn checked(value: i128) -> Result<Self> {
        match u64::try_from(value) {
            Ok(bits) if bits <= Self::MAX.0 => Ok(Self(bits)),
            _ => Err(Error::out_of_range("ID", value, Self::MAX.0)),
        }
    }
}

impl TryFrom<i64> for Id {
    type Error = Error;

    #[inline]
    fn try_from(value: i64) -> Result<Self> {
        Self::checked(value.into())
    }
}

impl TryFrom<u64> for Id {
    type Error = Error;

    #[inline]
    fn try_from(value: u64) -> Result<Self> {
        Self::checked(value.into())
    }
}

impl From<Id> for i64 {
    #[inline]
    fn from(id: Id) -> Self {
        id.as_i64()
    }
}

impl From<Id> for u64 {
    #[inline]
    fn from(id: Id) -> Self {
        id.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Id {
    type Err = Error;

    #[inline]
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        match text.parse::<i64>() {
            Ok(value) => value.try_into(),
            Err(error) => Err(not_decimal(text, error.kind())),
        }
    }
}

#[cold]
fn not_decimal(text: &str, kind: &IntErrorKind) -> Error {
    let reason = match kind {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => {
            format!("it must be from 0 to {}", Id::MAX)
        }
        _ if text.contains(['e', 'E']) && text.replace(',', ".").parse::<f64>().is_ok() => {
            "scientific notation has lost digits of the ID; store IDs as text".to_owned()
        }
        _ if text.contains('.') && text.parse::<f64>().is_ok() => {
            "a floating-point number may have lost digits of the ID; store IDs as text".to_owned()
        }
        _ => "expected decimal digits only".to_owned(),
    };
    Error::invalid("ID", text, reason)
}
