//! The server's own marks. All databases share its cursors, so they share its time too, except
//! that a database which arrives with a mark in the future must not take the others there.

use std::time::Duration;

use snowflake_id_core::UnixTime;

/// A healthy server's mark ends at most this far past its IDs.
pub(crate) const LONGEST_GRANT: Duration = Duration::from_millis(1250);

/// A stretch of time with its own cursors. The two never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Lane {
    Common,
    /// For databases whose marks are far beyond the common lane's.
    Ahead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Marks {
    /// For each lane, the end of its last grant.
    pub(crate) ends: [UnixTime; 2],
    /// Where the lane `Ahead` began.
    pub(crate) ahead_from: UnixTime,
    /// The end of the last grant for nodes that a reset cannot change.
    pub(crate) fixed: UnixTime,
}

const NEVER: UnixTime = UnixTime::from_micros(i64::MAX);

impl Default for Marks {
    fn default() -> Self {
        Self { ends: [UnixTime::MIN; 2], ahead_from: NEVER, fixed: UnixTime::MIN }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Lanes {
    pub(crate) marks: Marks,
    /// For each lane, the time at or after which every cursor starts.
    pub(crate) floors: [UnixTime; 2],
}

impl Lanes {
    pub(crate) fn above(marks: Marks) -> Self {
        Self { marks, floors: marks.ends }
    }

    /// The lane for a database's `mark`, when IDs may be as late as `lead_limit`.
    pub(crate) fn lane_of(&self, mark: UnixTime, lead_limit: UnixTime) -> Lane {
        let reach = self.marks.ends[Lane::Common as usize].max(lead_limit) + LONGEST_GRANT;
        if mark > reach { Lane::Ahead } else { Lane::Common }
    }

    pub(crate) fn floor(&self, lane: Lane) -> UnixTime {
        self.floors[lane as usize]
    }

    pub(crate) fn highest(&self) -> UnixTime {
        self.marks.ends[0].max(self.marks.ends[1])
    }

    /// Makes every later ID of `lane` at least as late as `time`.
    pub(crate) fn lift(&mut self, lane: Lane, time: UnixTime) {
        self.floors[lane as usize] = self.floor(lane).max(time);
    }

    /// Makes every later ID greater than every earlier one of its lane, whatever their nodes.
    pub(crate) fn lift_to_marks(&mut self) {
        for lane in [Lane::Common, Lane::Ahead] {
            self.lift(lane, self.marks.ends[lane as usize]);
        }
    }

    /// Moves `lane`'s mark to cover `until` and the floor, and returns the end of that grant.
    pub(crate) fn extend(&mut self, lane: Lane, until: UnixTime) -> UnixTime {
        let ahead = Lane::Ahead as usize;
        if lane == Lane::Ahead {
            self.marks.ahead_from = self.marks.ahead_from.min(self.floor(lane));
        } else if until.max(self.floor(lane)) >= self.marks.ahead_from {
            // It has caught up, and the two lanes become one.
            self.lift(lane, self.marks.ends[ahead]);
            (self.marks.ends[ahead], self.marks.ahead_from) = (UnixTime::MIN, NEVER);
        }
        let end = until.max(self.floor(lane));
        self.marks.ends[lane as usize] = self.marks.ends[lane as usize].max(end);
        end
    }
}
