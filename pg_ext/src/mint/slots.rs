//! Which of the server's cursors belongs to which layout.

use pgrx::PgSqlErrorCode;
use snowflake_id_backends::LayoutKey;

use crate::refusal::{Refusal, Result};

const CUSTOM_LIMIT: usize = 64;
/// Any role can write a definition, so the second half of the room is kept for named layouts.
const UNNAMED_LIMIT: usize = CUSTOM_LIMIT / 2;
/// The rest is for the presets, twice over because a reset leaves old cursors behind.
pub(super) const SLOT_COUNT: usize = CUSTOM_LIMIT + 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Preset,
    Named,
    Unnamed,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Slot {
    layout: LayoutKey,
    is_custom: bool,
    is_abandoned: bool,
}

/// Slots are never reused: a connection may be minting from any of them.
#[repr(C)]
pub(super) struct Slots([Option<Slot>; SLOT_COUNT]);

impl Slots {
    pub(super) fn new() -> Self {
        Self([None; SLOT_COUNT])
    }

    pub(super) fn find(&self, layout: LayoutKey) -> Option<usize> {
        let mut slots = self.0.iter().flatten();
        slots.position(|slot| slot.layout == layout && !slot.is_abandoned)
    }

    pub(super) fn find_or_add(&mut self, layout: LayoutKey, kind: Kind) -> Result<usize> {
        if let Some(index) = self.find(layout) {
            return Ok(index);
        }
        let index = self.0.iter().flatten().count();
        let custom = self.0.iter().flatten().filter(|slot| slot.is_custom).count();
        let is_custom = kind != Kind::Preset;
        let (message, hint) = if index == SLOT_COUNT || (is_custom && custom >= CUSTOM_LIMIT) {
            (
                format!("this server has minted in {CUSTOM_LIMIT} custom layouts, its limit"),
                "Use a preset or a layout that is in use. A restart frees the others.",
            )
        } else if kind == Kind::Unnamed && custom >= UNNAMED_LIMIT {
            (
                format!(
                    "past {UNNAMED_LIMIT} custom layouts, this server mints only in named ones"
                ),
                "Name this one with snowflake_create_layout().",
            )
        } else {
            self.0[index] = Some(Slot { layout, is_custom, is_abandoned: false });
            return Ok(index);
        };
        Err(Refusal::new(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, hint))
    }

    pub(super) fn abandon_all(&mut self) {
        for slot in self.0.iter_mut().flatten() {
            slot.is_abandoned = true;
        }
    }
}
