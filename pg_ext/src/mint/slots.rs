//! Which of the server's cursors belongs to which layout.

use pgrx::PgSqlErrorCode;
use snowflake_id_backends::LayoutKey;

use crate::refusal::{Refusal, Result};

const CUSTOM_LIMIT: usize = 64;
/// Any role can write a definition, so those that nobody named get only half of the room.
const UNNAMED_LIMIT: usize = CUSTOM_LIMIT / 2;
/// The rest is for the presets, twice over because a reset leaves old cursors behind.
pub(super) const SLOT_COUNT: usize = CUSTOM_LIMIT + 20;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Kind {
    Preset,
    Named,
    Unnamed,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Slot {
    layout: LayoutKey,
    kind: Kind,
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
        let count = |kind| self.0.iter().flatten().filter(|slot| slot.kind == kind).count();
        let (presets, named, unnamed) =
            (count(Kind::Preset), count(Kind::Named), count(Kind::Unnamed));
        let index = presets + named + unnamed;
        let code = PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED;
        if index == SLOT_COUNT || (kind != Kind::Preset && named + unnamed >= CUSTOM_LIMIT) {
            let message =
                format!("this server already mints in {CUSTOM_LIMIT} custom layouts, its limit");
            let hint = "Use a preset or a layout that is in use. A restart frees the others.";
            return Err(Refusal::new(code, message, hint));
        }
        if kind == Kind::Unnamed && unnamed >= UNNAMED_LIMIT {
            let message =
                format!("this server already mints in {UNNAMED_LIMIT} unnamed layouts, its limit");
            return Err(Refusal::new(
                code,
                message,
                "Name this one with snowflake_create_layout().",
            ));
        }
        self.0[index] = Some(Slot { layout, kind, is_abandoned: false });
        Ok(index)
    }

    pub(super) fn abandon_all(&mut self) {
        for slot in self.0.iter_mut().flatten() {
            slot.is_abandoned = true;
        }
    }
}
