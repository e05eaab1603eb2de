//! The one written form of a layout: `fields;epoch=TIME;tick=DURATION`, or a preset's name.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::str::FromStr;
use core::time::Duration;

use super::Layout;
use crate::error::excerpt;
use crate::{Error, Result, UnixTime, parse_duration};

const TEXT_LIMIT: usize = 1024;

impl Layout {
    /// The tick of a definition that names none.
    pub const DEFAULT_TICK: Duration = Duration::from_millis(1);

    /// Builds a layout from fields written as `timestamp:41,node:10,sequence:12`.
    pub fn from_fields(fields: &str, epoch: UnixTime, tick: Duration) -> Result<Self> {
        let text = within_limit("layout", fields)?.to_ascii_lowercase();
        let fields: Vec<_> = items(&text, ',').map(parse_field).collect::<Result<_>>()?;
        Ok(Self::new(&fields, epoch, tick)?)
    }

    /// The fields as [`Layout::from_fields`] reads them.
    pub fn fields_text(&self) -> String {
        let written = |field: &super::Field| format!("{}:{}", field.name, field.bits);
        let fields: Vec<_> = self.fields().iter().map(written).collect();
        fields.join(",")
    }
}

pub(super) fn within_limit<'a>(what: &'static str, text: &'a str) -> Result<&'a str> {
    if text.len() > TEXT_LIMIT {
        let reason = format!("it is longer than {TEXT_LIMIT} bytes");
        return Err(Error::invalid(what, text, reason));
    }
    Ok(text.trim())
}

pub(super) fn items(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let trimmed = text.split(separator).map(str::trim);
    trimmed.filter(|item| !item.is_empty())
}

fn parse_field(text: &str) -> Result<(&str, u32)> {
    text.split_once(':')
        .and_then(|(name, bits)| Some((name.trim(), bits.trim().parse().ok()?)))
        .ok_or_else(|| {
            let reason = "expected name:bits with 1 to 62 bits, as in sequence:12";
            Error::invalid("layout field", text, reason)
        })
}

fn parse_definition(text: &str) -> Result<Layout> {
    let mut parts = items(text, ';');
    let fields = parts.next().unwrap_or_default();
    let (mut epoch, mut tick) = (None, None);
    for part in parts {
        let (key, value) = part.split_once('=').unwrap_or_default();
        match key.trim().to_ascii_lowercase().as_str() {
            "epoch" if epoch.is_none() => epoch = Some(UnixTime::parse_as("epoch", value)?),
            "tick" if tick.is_none() => tick = Some(parse_duration("tick", value)?),
            _ => {
                let reason = "after the fields come epoch=TIME and tick=DURATION, once each";
                return Err(Error::invalid("layout part", part, reason));
            }
        }
    }
    let Some(epoch) = epoch else {
        let reason = "it has no epoch; add one, as in ;epoch=2025-01-01";
        return Err(Error::invalid("layout", text, reason));
    };
    Layout::from_fields(fields, epoch, tick.unwrap_or(Layout::DEFAULT_TICK))
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = within_limit("layout", text)?;
        if text.contains(':') {
            return parse_definition(text);
        }
        let mut presets = Self::PRESETS.iter();
        match presets.find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            Some((_, layout)) => Ok(*layout),
            None => Err(Error::UnknownLayout(excerpt(text))),
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((name, _)) = Self::PRESETS.iter().find(|(_, preset)| preset == self) {
            return f.write_str(name);
        }
        write!(f, "{};epoch={};", self.fields_text(), self.epoch())?;
        match self.key.tick_micros {
            micros if micros % 1_000_000 == 0 => write!(f, "tick={}s", micros / 1_000_000),
            micros if micros % 1000 == 0 => write!(f, "tick={}ms", micros / 1000),
            micros => write!(f, "tick={micros}us"),
        }
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Layout({self})")
    }
}
