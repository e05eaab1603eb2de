use std::fmt::Debug;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::{
    Builder, CachedClock, CoarseClock, Error, FileStore, Generator, Layout, Node, Result, Rollback,
    Sequence, SystemClock, VolatileStore, default_rules,
};

/// A generator made of built-in parts, as data that can be compared and read from a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GeneratorConfig {
    /// The node, or the range to lease from.
    pub node: Node,
    /// Where marks are kept.
    pub store: StoreConfig,
    /// The layout of the IDs.
    pub layout: Layout,
    /// The clock.
    pub clock: ClockKind,
    /// Where each tick's sequence starts.
    pub sequence_start: Sequence,
    /// What to do while the clock is behind.
    pub on_rollback: Rollback,
    /// See [`Rules::max_lead`](crate::Rules::max_lead).
    pub max_lead: Duration,
    /// See [`Rules::max_wait`](crate::Rules::max_wait).
    pub max_wait: Duration,
}

/// A built-in store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreConfig {
    /// A [`FileStore`] in this folder.
    File(PathBuf),
    /// A [`FileStore`] in [`FileStore::default_folder`].
    DefaultFolder,
    /// A [`PostgresStore`](crate::PostgresStore).
    #[cfg(feature = "postgres")]
    Postgres(crate::PostgresConfig),
    /// A [`VolatileStore`].
    Volatile,
}

/// A built-in clock. It parses from `system`, `coarse` or `cached`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClockKind {
    /// [`SystemClock`].
    System,
    /// [`CoarseClock`].
    #[default]
    Coarse,
    /// [`CachedClock`].
    Cached,
}

impl FromStr for ClockKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "system" => Ok(Self::System),
            "coarse" => Ok(Self::Coarse),
            "cached" => Ok(Self::Cached),
            _ => Err(Error::invalid("clock", text, "expected system, coarse or cached")),
        }
    }
}

impl GeneratorConfig {
    /// The same defaults as [`Builder::new`].
    pub fn new(node: impl Into<Node>, store: StoreConfig) -> Self {
        let rules = default_rules();
        Self {
            node: node.into(),
            store,
            layout: Layout::default(),
            clock: ClockKind::default(),
            sequence_start: Sequence::default(),
            on_rollback: Rollback::default(),
            max_lead: rules.max_lead,
            max_wait: rules.max_wait,
        }
    }

    /// Builds the generator, as [`Builder::build`] does.
    pub fn build(&self) -> Result<Generator> {
        let node = self.node.clone();
        let builder = match &self.store {
            StoreConfig::File(folder) => Builder::new(node, FileStore::new(folder)),
            StoreConfig::DefaultFolder => {
                Builder::new(node, FileStore::new(FileStore::default_folder()?))
            }
            #[cfg(feature = "postgres")]
            StoreConfig::Postgres(config) => {
                Builder::new(node, crate::PostgresStore::new(config.clone()))
            }
            StoreConfig::Volatile => Builder::new(node, VolatileStore::new()),
        };
        let builder = match self.clock {
            ClockKind::System => builder.clock(SystemClock),
            ClockKind::Coarse => builder.clock(CoarseClock),
            ClockKind::Cached => builder.clock(CachedClock),
        };
        builder
            .layout(self.layout)
            .sequence_start(self.sequence_start)
            .on_rollback(self.on_rollback)
            .max_lead(self.max_lead)
            .max_wait(self.max_wait)
            .build()
    }

    pub(crate) fn differences(&self, other: &Self) -> Vec<String> {
        fn differs<T: PartialEq + Debug>(key: &str, old: &T, new: &T) -> Option<String> {
            (old != new).then(|| match (format!("{old:?}"), format!("{new:?}")) {
                (old, new) if old == new => format!("{key} has another connection string"),
                (old, new) => format!("{key} is {old}, not {new}"),
            })
        }
        let differences = [
            differs("node", &self.node, &other.node),
            differs("store", &self.store, &other.store),
            differs("layout", &self.layout, &other.layout),
            differs("clock", &self.clock, &other.clock),
            differs("sequence_start", &self.sequence_start, &other.sequence_start),
            differs("on_rollback", &self.on_rollback, &other.on_rollback),
            differs("max_lead", &self.max_lead, &other.max_lead),
            differs("max_wait", &self.max_wait, &other.max_wait),
        ];
        differences.into_iter().flatten().collect()
    }
}
