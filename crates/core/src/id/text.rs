//! The sortable text form: Crockford's base32, padded to one length.

use alloc::format;
use core::fmt;

use crate::{Error, Id, Result};

const LENGTH: usize = 13;
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
/// The sign bit, which no ID has.
const REFUSED: u64 = 1 << 63;

/// Two characters for each ten bits, which halves the look-ups.
static PAIRS: [[u8; 2]; 1024] = {
    let mut pairs = [[0; 2]; 1024];
    let mut bits = 0;
    while bits < 1024 {
        pairs[bits] = [ALPHABET[bits >> 5], ALPHABET[bits & 31]];
        bits += 1;
    }
    pairs
};

/// What each byte is worth at each place, so that reading is one look-up a character and one check.
static VALUES: [[u64; 256]; LENGTH] = {
    let mut values = [[REFUSED; 256]; LENGTH];
    let mut index = 0;
    while index < LENGTH * 256 {
        let (place, byte) = (index / 256, index % 256);
        match digit(byte as u8) {
            Some(digit) if place > 0 || digit < 8 => {
                values[place][byte] = digit << (60 - 5 * place)
            }
            _ => {}
        }
        index += 1;
    }
    values
};

const fn digit(byte: u8) -> Option<u64> {
    let letter = match byte.to_ascii_uppercase() {
        b'I' | b'L' => b'1',
        b'O' => b'0',
        other => other,
    };
    let mut digit = 0;
    while digit < ALPHABET.len() {
        if ALPHABET[digit] == letter {
            return Some(digit as u64);
        }
        digit += 1;
    }
    None
}

/// An ID as 13 characters that sort as the numbers do. Made by [`Id::to_text`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IdText([u8; LENGTH]);

impl IdText {
    /// The 13 characters.
    #[inline]
    #[allow(unsafe_code)]
    pub fn as_str(&self) -> &str {
        // SAFETY: `Id::to_text` is the only constructor, and takes every byte from `ALPHABET`.
        unsafe { core::str::from_utf8_unchecked(&self.0) }
    }
}

impl fmt::Display for IdText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Id {
    /// The sortable text form.
    ///
    /// ```
    /// # use snowflake_id_core::Id;
    /// assert_eq!(Id::MAX.to_text().as_str(), "7ZZZZZZZZZZZZ");
    /// assert_eq!(Id::from_text("7zzzzzzzzzzzz"), Ok(Id::MAX));
    /// ```
    #[inline]
    pub fn to_text(self) -> IdText {
        let mut text = [ALPHABET[(self.0 >> 60) as usize]; LENGTH];
        for (index, pair) in text[1..].as_chunks_mut::<2>().0.iter_mut().enumerate() {
            *pair = PAIRS[(self.0 >> (50 - 10 * index)) as usize & 1023];
        }
        IdText(text)
    }

    /// Reads the text form, in either letter case. `I` and `L` count as `1`, and `O` as `0`.
    /// Hyphens are skipped.
    #[inline]
    pub fn from_text(text: &str) -> Result<Self> {
        match decode(text) {
            Some(id) => Ok(id),
            None => tidy_or_explain(text),
        }
    }
}

#[inline]
fn decode(text: &str) -> Option<Id> {
    let bytes: &[u8; LENGTH] = text.as_bytes().try_into().ok()?;
    let places = bytes.iter().zip(&VALUES);
    let bits = places.fold(0, |bits, (byte, values)| bits | values[usize::from(*byte)]);
    (bits < REFUSED).then_some(Id(bits))
}

#[cold]
fn tidy_or_explain(text: &str) -> Result<Id> {
    let text = text.trim();
    let bare = text.replace('-', "");
    decode(&bare).ok_or_else(|| {
        let reason = match bare.chars().find(|c| !c.is_ascii() || digit(*c as u8).is_none()) {
            Some(bad) => format!("{bad:?} is not a Crockford base32 character"),
            None if bare.len() != LENGTH => {
                format!("expected {LENGTH} characters, not {}", bare.len())
            }
            None => format!("it is above the largest ID, {}", Id::MAX.to_text()),
        };
        Error::invalid("text ID", text, reason)
    })
}
