//! What goes into the state machine, and what comes out.

use std::ops::RangeInclusive;
use std::time::Duration;

use snowflake_id_core::{Grant, UnixTime};

use crate::history::History;
use crate::lanes::Lane;

/// What a database stores. It is WAL-logged and dumped, and no rollback undoes a change to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Every ID of the database is earlier than this, or has a retired node.
    pub mark: UnixTime,
    pub history: History,
    /// False in a database that is still in format 1, which has nowhere to put new events.
    pub keeps_history: bool,
}

/// The nodes that a layout may be minted with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Nodes {
    /// The settings leave it to the server, which chooses from this range.
    Unset(RangeInclusive<u64>),
    /// The settings give a range or a single node.
    Set(RangeInclusive<u64>),
    /// The layout has no node field.
    Only,
    /// The caller gives a node with each call.
    Given,
}

/// A connection's request for a grant.
#[derive(Clone, Debug)]
pub struct Ask {
    pub database: u32,
    pub nodes: Nodes,
    /// The [`Run::revision`](crate::Run::revision) at which the settings gave `nodes`.
    pub revision: u64,
    pub now: UnixTime,
    pub max_lead: Duration,
    /// Where a grant should end, judging by the clock alone.
    pub until: UnixTime,
    /// No later ID may be earlier than this.
    pub floor: UnixTime,
    pub demand: Option<Demand>,
}

/// What the cursor of an earlier permit calls for. It counts only while that cursor does.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub cursors: (u64, Lane),
    /// A grant that ends after this will do.
    pub needed: UnixTime,
    pub until: UnixTime,
}

/// Leave to mint, for as long as the run stays at `revision`.
#[derive(Clone, Debug)]
pub struct Permit {
    /// Its node is 0 if the caller gives the node.
    pub grant: Grant,
    /// Which of the server's cursors to use: how many resets the run has had, and the lane.
    pub cursors: (u64, Lane),
    pub revision: u64,
    /// How much sooner than usual to renew, because the disk is slow.
    pub slack: Duration,
    pub(crate) is_fixed: bool,
    /// The retirements that have not ended, for checking a node that the caller gives.
    pub retired: History,
    /// Whether the server that this database was copied from has the same named node.
    pub shares_named_node: bool,
}

/// A request to go back from the future to the clock.
#[derive(Clone, Debug)]
pub struct Reset {
    /// The node setting to go on with, and what it means in each layout that is in use.
    pub setting: String,
    pub nodes: Vec<Nodes>,
    pub now: UnixTime,
    pub max_lead: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("snowflake_reset() retired node {node} until {until}")]
    Retired { node: u64, until: UnixTime },
    #[error("node {node} may have minted IDs up to {until}, and would repeat them")]
    NodeWasUsed { node: u64, until: UnixTime },
    #[error(
        "IDs up to {until} may have been minted in a layout with no node, or with a node given \
         by the caller, and those would be repeated"
    )]
    NodeCannotChange { until: UnixTime },
    #[error("this database still has version 0.1.0 of the extension")]
    NotUpgraded,
    #[error("the server's state file has format {0:?}, which is from a later release")]
    LaterFormat(String),
}
