//! The one value of the node setting that the whole server goes by. Connections take up a reload
//! at different moments, and IDs would fall if two of them minted as different nodes.

use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

/// The longest text that parses as a node setting.
const CAPACITY: usize = 1024;
/// A reset takes its setting from the files, and the server has reloaded them within this long.
const RELOAD_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Setting {
    bytes: [u8; CAPACITY],
    length: usize,
    /// The hash of the text that a reset replaced, and until when on the monotonic clock that text
    /// is taken for a connection that has yet to reload.
    outdated: (u64, Duration),
}

impl Setting {
    pub(crate) fn new(text: &str) -> Self {
        let (mut bytes, length) = ([0; CAPACITY], text.len().min(CAPACITY));
        bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
        Self { bytes, length, outdated: (0, Duration::ZERO) }
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.bytes[..self.length]).unwrap_or_default()
    }

    pub(crate) fn is_superseded_by(&self, text: &str, monotonic: Duration) -> bool {
        let (outdated, until) = self.outdated;
        text != self.text() && (monotonic >= until || xxh3_64(text.as_bytes()) != outdated)
    }

    pub(crate) fn replaced_ahead_of_reload(&self, text: &str, monotonic: Duration) -> Self {
        let outdated = (xxh3_64(self.text().as_bytes()), monotonic + RELOAD_TIME);
        Self { outdated, ..Self::new(text) }
    }
}
