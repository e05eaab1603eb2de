//! The sortable text form: Crockford's base32, padded to one length.

use std::fmt;

use crate::{Error, Id, Result};

const LENGTH: usize = 13;
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const NOT_A_DIGIT: u8 = 0xFF;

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

static DIGITS: [u8; 256] = {
    let mut digits = [NOT_A_DIGIT; 256];
    let mut byte = 0;
    while byte < 256 {
        let letter = match (byte as u8).to_ascii_uppercase() {
            b'I' | b'L' => b'1',
            b'O' => b'0',
            other => other,
        };
        let mut digit = 0;
        while digit < 32 {
            if ALPHABET[digit] == letter {
                digits[byte] = digit as u8;
            }
            digit += 1;
        }
        byte += 1;
    }
    digits
};

/// An ID as 13 characters that sort as the numbers do. Made by [`Id::to_text`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IdText([u8; LENGTH]);

impl IdText {
    /// The 13 characters.
    #[inline]
    #[allow(unsafe_code)]
    pub fn as_str(&self) -> &str {
        // SAFETY: `Id::to_text` is the only constructor, and takes every byte from `ALPHABET`.
        unsafe { std::str::from_utf8_unchecked(&self.0) }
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
    #[inline]
    pub fn from_text(text: &str) -> Result<Self> {
        match decode(text.trim_ascii()) {
            Some(id) => Ok(id),
            None => Err(not_text(text)),
        }
    }
}

#[inline]
fn decode(text: &str) -> Option<Id> {
    let bytes: &[u8; LENGTH] = text.as_bytes().try_into().ok()?;
    let (mut bits, mut all_digits) = (0, 0);
    for &byte in bytes {
        let digit = DIGITS[usize::from(byte)];
        all_digits |= digit;
        bits = bits << 5 | u64::from(digit);
    }
    (all_digits < 32 && DIGITS[usize::from(bytes[0])] < 8).then_some(Id(bits))
}

#[cold]
fn not_text(text: &str) -> Error {
    let text = text.trim_ascii();
    let is_digit = |c: &char| c.is_ascii() && DIGITS[*c as usize] != NOT_A_DIGIT;
    let reason = match text.chars().find(|c| !is_digit(c)) {
        Some(bad) => format!("{bad:?} is not a Crockford base32 character"),
        None if text.len() != LENGTH => format!("expected {LENGTH} characters, not {}", text.len()),
        None => format!("it is above the largest ID, {}", Id::MAX.to_text()),
    };
    Error::invalid("text ID", text, reason)
}
