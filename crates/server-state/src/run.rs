//! The state machine. Nothing here reads, writes, locks or looks at a clock.

use std::time::Duration;

use snowflake_id_core::{Grant, UnixTime};

use crate::choice::choose;
use crate::history::{History, Identity, Kind};
use crate::lanes::{LONGEST_GRANT, Lane, Lanes, Marks};
use crate::request::{Ask, Permit, Record, Refusal, Reset};
use crate::server_file::{SEVERAL, ServerFile};
use crate::setting::Setting;

/// How many databases' last grants are remembered. Forgetting one costs it a renewal.
const REMEMBERED: usize = 512;
/// With one database, whose own mark is durable, the file is flushed only when it is this far out.
const UNFLUSHED_LIMIT: Duration = Duration::from_secs(3600);
/// The mark for fixed nodes may trail by this much, so that they can share the others' grants.
const FIXED_LAG: Duration = Duration::from_secs(60);
/// A retirement lasts this long past the mark, which covers the rest of the longest tick.
const RETIREMENT_MARGIN: Duration = Duration::from_secs(86_400);
/// A grant of the usual length has room for a flush that takes this long.
const USUAL_FLUSH: Duration = Duration::from_millis(250);
const LONGEST_FLUSH: Duration = Duration::from_secs(30);

/// What a server knows from its start until it stops or crashes. It holds no pointers.
#[derive(Clone)]
#[repr(C)]
pub struct Run {
    server: Identity,
    timeline: u32,
    lanes: Lanes,
    /// The common lane's mark when the file was last flushed.
    flushed: UnixTime,
    last_flush: Duration,
    slack: Duration,
    resets: u64,
    revision: u64,
    setting: Setting,
    grants: [LastGrant; REMEMBERED],
}

/// A database's last grant, which all of its connections share.
#[derive(Clone, Copy)]
#[repr(C)]
struct LastGrant {
    database: u32,
    lane: Lane,
    /// The mark that was written, and the highest one that is known to be durable.
    written: UnixTime,
    durable: UnixTime,
    /// The length of the database's history.
    events: usize,
}

const NO_GRANT: LastGrant = LastGrant {
    database: 0,
    lane: Lane::Common,
    written: UnixTime::MIN,
    durable: UnixTime::MIN,
    events: 0,
};

impl Run {
    /// Starts above the file's marks. `lead_limit` is the latest time that a healthy ID can have.
    pub fn start(
        (server, timeline): (Identity, u32),
        file: &ServerFile,
        setting: &str,
        lead_limit: UnixTime,
    ) -> Self {
        let mut lanes = Lanes::above(file.marks);
        if timeline != file.timeline.max(1) {
            // The old primary's last marks may be lost, but its IDs kept to the lead.
            lanes.lift(Lane::Common, lead_limit);
        }
        Self {
            server,
            timeline,
            lanes,
            flushed: UnixTime::MIN,
            last_flush: Duration::ZERO,
            slack: Duration::ZERO,
            resets: 0,
            revision: 1,
            setting: Setting::new(setting),
            grants: [NO_GRANT; REMEMBERED],
        }
    }

    pub fn server(&self) -> Identity {
        self.server
    }

    /// Counts the changes that end every [`Permit`].
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// How many resets there have been, and the time below which each lane has minted since.
    pub fn marks(&self) -> (u64, [UnixTime; 2]) {
        (self.resets, self.lanes.marks.ends)
    }

    /// The node setting that is in force.
    pub fn setting(&self) -> &str {
        self.setting.text()
    }

    /// Takes up the node setting of a connection that has no reload pending.
    pub fn offer_setting(&mut self, text: &str, monotonic: Duration) {
        if self.setting.is_superseded_by(text, monotonic) {
            self.setting = Setting::new(text);
            self.lanes.lift_to_marks();
            self.revision += 1;
        }
    }

    /// Lengthens `permit` if another connection to `database` has renewed since it was given.
    pub fn lengthen(&self, database: u32, permit: &mut Permit) -> bool {
        let durable = self.last_grant(database).durable;
        let is_longer = permit.revision == self.revision
            && durable > permit.grant.end
            && (!permit.is_fixed || self.covers_fixed(durable));
        if is_longer {
            (permit.grant.end, permit.slack) = (durable, self.slack);
        }
        is_longer
    }

    /// A share of the database's last grant, if that will do and nothing has to be written.
    pub(crate) fn share(&self, record: &Record, ask: &Ask) -> Option<Permit> {
        let last = self.last_grant(ask.database);
        let floor = self.lanes.floor(last.lane);
        let (kind, node) = choose(&record.history, self.server, &ask.nodes, floor).ok()?;
        let demand = ask.demand.filter(|demand| demand.cursors == (self.resets, last.lane));
        let needed = demand.map_or(ask.now, |demand| demand.needed);
        let is_unchanged = [last.written, last.durable].contains(&record.mark)
            && last.events == record.history.0.len()
            && last.lane == self.lanes.lane_of(last.written, ask.now + ask.max_lead);
        let will_do = last.durable > needed.max(floor) && ask.floor <= floor;
        let is_recorded = record.history.has(self.server, kind, node)
            && (kind != Kind::Fixed || self.covers_fixed(last.durable));
        (is_unchanged && will_do && is_recorded && record.keeps_history)
            .then(|| self.permit(record, last.lane, (kind, node), last.durable))
    }

    /// Changes `file` and `record` so that, once they are durable, they cover a new grant. Also
    /// returns whether the file has to be flushed.
    pub fn grant(
        &mut self,
        file: &mut ServerFile,
        record: &mut Record,
        ask: &Ask,
    ) -> Result<(Permit, bool), Refusal> {
        let (last, events) = (self.last_grant(ask.database), record.history.0.len());
        let mut lanes = self.lanes;
        self.follow_resets(file, record, ask);
        let found = record.mark.max(record.history.last_mark());
        let mark = found.max(last.written).max(last.durable);
        // A power cut can leave the file behind a lone database, whose mark is the server's own.
        let may_be_own = found <= lanes.marks.ends[Lane::Common as usize] + UNFLUSHED_LIMIT;
        if may_be_own && (file.minted_in, last.database) == (ask.database, 0) {
            lanes.extend(Lane::Common, found);
        }
        let lane = lanes.lane_of(mark, ask.now + ask.max_lead);
        // Only a mark that this run wrote is known to be covered by the cursors.
        if found != last.written || lane != last.lane {
            lanes.lift(lane, if lane == last.lane { found } else { mark });
        }
        lanes.lift(lane, ask.floor);
        for retirement in record.history.retirements().filter(|event| event.mark <= ask.now) {
            lanes.lift(lane, retirement.mark);
        }
        let demand = ask.demand.filter(|demand| demand.cursors == (self.resets, lane));
        let until = demand.map_or(ask.until, |demand| demand.until) + 2 * self.slack;
        let end = lanes.extend(lane, until.max(mark));
        let (kind, node) = choose(&record.history, self.server, &ask.nodes, lanes.floor(lane))?;

        record.history.add(self.server, kind, node, found);
        record.mark = end;
        if file.history.add(self.server, kind, node, self.lanes.highest()) {
            self.flushed = UnixTime::MIN;
        }
        if kind == Kind::Fixed {
            lanes.marks.fixed = lanes.marks.fixed.max(end);
        }
        let is_alone = [0, ask.database].contains(&file.minted_in);
        file.minted_in = if is_alone { ask.database } else { SEVERAL };
        (file.marks, file.timeline) = (lanes.marks, self.timeline);
        let must_flush = !is_alone || lane == Lane::Ahead || end > self.flushed + UNFLUSHED_LIMIT;

        let events = if record.keeps_history { record.history.0.len() } else { events };
        let is_same = (last.lane, last.events) == (lane, events);
        let durable = if is_same { last.durable } else { UnixTime::MIN };
        self.remember(LastGrant { database: ask.database, lane, written: end, durable, events });
        if lanes.floors != self.lanes.floors || (!is_same && last.database != 0) {
            self.revision += 1;
        }
        self.lanes = lanes;
        Ok((self.permit(record, lane, (kind, node), end), must_flush))
    }

    /// Changes `file` alone to cover a longer `permit`, unless the run has changed.
    pub(crate) fn stretch(
        &mut self,
        file: &mut ServerFile,
        permit: &Permit,
        until: UnixTime,
    ) -> Option<UnixTime> {
        let mut lanes = self.lanes;
        let end = lanes.extend(permit.cursors.1, until + 2 * self.slack);
        if permit.is_fixed {
            lanes.marks.fixed = lanes.marks.fixed.max(end);
        }
        (permit.revision == self.revision && lanes.floors == self.lanes.floors).then(|| {
            (self.lanes, file.marks) = (lanes, lanes.marks);
            end
        })
    }

    /// Opens a grant that the file alone covers, now that it is durable.
    pub(crate) fn confirm_stretch(&mut self, database: u32, permit: &Permit) {
        let last = self.last_grant(database);
        if permit.revision == self.revision && last.database == database {
            self.remember(LastGrant { durable: last.durable.max(permit.grant.end), ..last });
        }
    }

    /// Opens a grant to the database's other connections, now that it is durable.
    pub(crate) fn confirm(
        &mut self,
        database: u32,
        permit: &Permit,
        flushed: bool,
        took: Duration,
    ) {
        // One stall says nothing about the next flush, so it takes two in a row.
        self.slack = took.min(self.last_flush).min(LONGEST_FLUSH).saturating_sub(USUAL_FLUSH);
        self.last_flush = took;
        let last = self.last_grant(database);
        if permit.cursors == (self.resets, last.lane) && permit.grant.end == last.written {
            self.remember(LastGrant { durable: last.durable.max(last.written), ..last });
            if flushed && last.lane == Lane::Common {
                self.flushed = last.written;
            }
        }
    }

    /// Copies the server's retirements to a database. If they include one of its own nodes, a reset
    /// has left the time of its mark, and retiring its other nodes too lets it follow.
    fn follow_resets(&self, file: &ServerFile, record: &mut Record, ask: &Ask) {
        let mut left_until = UnixTime::MIN;
        for retired in file.history.retirements() {
            let was_used = record.history.of(retired.server).any(|used| used.node == retired.node);
            let is_new =
                record.history.add(retired.server, retired.kind, retired.node, retired.mark);
            if is_new && was_used {
                left_until = left_until.max(retired.mark);
            }
        }
        let is_ahead = self.lanes.lane_of(record.mark, ask.now + ask.max_lead) == Lane::Ahead;
        if is_ahead && record.mark <= left_until {
            // A database that cannot follow goes on from its mark.
            let _ = self.leave_mark(record, ask.now, left_until);
        }
    }

    /// Gives up a database's mark, by retiring every node that may have minted since `now`.
    fn leave_mark(
        &self,
        record: &mut Record,
        now: UnixTime,
        until: UnixTime,
    ) -> Result<(), Refusal> {
        let minting = record.history.minting_since(self.server, now);
        if !record.keeps_history {
            return Err(Refusal::NotUpgraded);
        }
        // This server's own are in its file, which knows how late they were.
        if minting.iter().any(|event| event.kind == Kind::Fixed && event.server != self.server) {
            return Err(Refusal::NodeCannotChange { until: record.mark });
        }
        record.history.retire(&minting, until);
        record.mark = record.mark.min(now);
        Ok(())
    }

    /// The run that starts afresh at the clock, and the time until which the nodes so far are
    /// retired in `file` and `record`. `None` if no mark is ahead.
    pub(crate) fn after_reset(
        &self,
        file: &mut ServerFile,
        record: &mut Record,
        reset: &Reset,
        monotonic: Duration,
    ) -> Result<Option<(Self, UnixTime)>, Refusal> {
        let (now, lead_limit) = (reset.now, reset.now + reset.max_lead);
        let highest = self.lanes.highest().max(record.mark);
        if highest <= lead_limit + LONGEST_GRANT + 2 * self.slack {
            return Ok(None);
        }
        if self.lanes.marks.fixed + FIXED_LAG + UNFLUSHED_LIMIT > now {
            return Err(Refusal::NodeCannotChange { until: highest });
        }
        let until = highest + RETIREMENT_MARGIN;
        self.leave_mark(record, now, until)?;
        file.history.retire(&file.history.minting_since(self.server, now), until);
        for retired in record.history.retirements() {
            file.history.add(retired.server, retired.kind, retired.node, retired.mark);
        }
        for nodes in &reset.nodes {
            if let Err(Refusal::Retired { node, .. }) =
                choose(&file.history, self.server, nodes, now)
            {
                return Err(Refusal::NodeWasUsed { node, until: highest });
            }
        }
        file.marks = Marks { ends: [now, UnixTime::MIN], ..Marks::default() };
        let run = Self {
            lanes: Lanes::above(file.marks),
            flushed: UnixTime::MIN,
            resets: self.resets + 1,
            revision: self.revision + 1,
            setting: self.setting.replaced_ahead_of_reload(&reset.setting, monotonic),
            grants: [NO_GRANT; REMEMBERED],
            ..*self
        };
        Ok(Some((run, until)))
    }

    fn permit(&self, record: &Record, lane: Lane, node: (Kind, i64), end: UnixTime) -> Permit {
        let (kind, node, start) = (node.0, node.1.max(0).cast_unsigned(), self.lanes.floor(lane));
        let history = &record.history;
        Permit {
            grant: Grant { node, start, end },
            cursors: (self.resets, lane),
            revision: self.revision,
            slack: self.slack,
            is_fixed: kind == Kind::Fixed,
            retired: History(history.retirements().filter(|event| event.mark > start).collect()),
            shares_named_node: kind == Kind::Named && history.original_was_named(self.server, node),
        }
    }

    fn covers_fixed(&self, end: UnixTime) -> bool {
        self.lanes.marks.fixed + FIXED_LAG >= end
    }

    fn last_grant(&self, database: u32) -> LastGrant {
        self.grants.iter().find(|grant| grant.database == database).copied().unwrap_or(NO_GRANT)
    }

    fn remember(&mut self, grant: LastGrant) {
        let by_age = |old: &&mut LastGrant| (old.database != grant.database, old.written);
        if let Some(slot) = self.grants.iter_mut().min_by_key(by_age) {
            *slot = grant;
        }
    }
}
