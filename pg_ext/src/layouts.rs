//! The `snowflake_layout` type's values. One is stored as its canonical text: a preset's name or a
//! whole definition. So using it needs no look-up, and it restores in any order.

use snowflake_id_backends::{Error, Layout};

use crate::postgres::query;
use crate::refusal::Result;

pub(crate) fn stored(bytes: &[u8]) -> Result<Layout> {
    Ok(String::from_utf8_lossy(bytes).parse()?)
}

/// Reads what a user wrote, which may also be a name from `snowflake_create_layout`.
pub(crate) fn resolve(text: &str) -> Result<Layout> {
    const LOOK_UP: &std::ffi::CStr = c"SELECT definition FROM snowflake_id_state.layouts \
                                       WHERE name OPERATOR(pg_catalog.=) $1";
    match text.parse() {
        Err(unknown @ Error::UnknownLayout(_)) if text.is_ascii() => {
            let found = query::strings(LOOK_UP, &text.trim().to_ascii_lowercase());
            stored(found.first().ok_or(unknown)?.as_bytes())
        }
        parsed => Ok(parsed?),
    }
}

pub(crate) fn presets() -> impl Iterator<Item = Layout> {
    Layout::PRESETS.iter().map(|(_, layout)| *layout)
}

/// The layouts that have a name in this database.
pub(crate) fn named() -> Result<Vec<Layout>> {
    let definitions = query::strings(c"SELECT definition FROM snowflake_id_state.layouts", "");
    definitions.iter().map(|text| stored(text.as_bytes())).collect()
}
