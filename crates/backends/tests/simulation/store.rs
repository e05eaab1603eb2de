use std::collections::BTreeMap;

use snowflake_id_backends::{Grant, GrantRequest, UnixTime};

/// A lease table at its worst: any node can be taken from its holder at any moment.
#[derive(Clone, Default)]
pub(crate) struct Leases {
    rows: BTreeMap<u64, Row>,
    timeline: u32,
}

#[derive(Clone, Copy)]
struct Row {
    holder: Option<u64>,
    grant: Grant,
    timeline: u32,
}

impl Leases {
    /// `horizon` is the request's, brought up to date.
    pub(crate) fn grant(
        &mut self,
        holder: u64,
        node: u64,
        request: &GrantRequest,
        horizon: UnixTime,
    ) -> Grant {
        let new = Row { holder: None, grant: Grant::at_mark(node, UnixTime::MIN), timeline: 0 };
        let row = self.rows.entry(node).or_insert(new);
        if row.timeline != self.timeline {
            row.grant = Grant::at_mark(node, row.grant.end.max(horizon));
        } else if row.holder != Some(holder) {
            row.grant = Grant::at_mark(node, row.grant.end);
        }
        *row = Row {
            holder: Some(holder),
            grant: row.grant.extended(request),
            timeline: self.timeline,
        };
        row.grant
    }

    pub(crate) fn release(&mut self, holder: u64, unused_from: UnixTime) {
        for row in self.rows.values_mut().filter(|row| row.holder == Some(holder)) {
            row.grant.end = row.grant.mark_after_release(unused_from);
            row.holder = None;
        }
    }

    /// Loses every write since `standby` was copied.
    pub(crate) fn fail_over_to(&mut self, standby: &Self) {
        *self = Self { rows: standby.rows.clone(), timeline: self.timeline + 1 };
    }
}
