//! The TOML tables. Each value goes through the parser that SQL and the command line use.

use std::collections::BTreeMap;
use std::env;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Spanned, Value};

use crate::{
    Error, GeneratorConfig, Layout, LayoutError, Node, Rules, Sequence, SequenceStart, StoreConfig,
    UnixTime, parse_duration,
};

const NODE_VARIABLE: &str = "SNOWFLAKE_ID_NODE";

pub(super) struct Mistake {
    pub(super) offset: Option<usize>,
    pub(super) message: String,
}

fn mistake<T>(at: &Spanned<T>, message: impl Display) -> Mistake {
    Mistake { offset: Some(at.span().start), message: message.to_string() }
}

type Setting = Spanned<Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document {
    #[serde(default)]
    layouts: BTreeMap<Spanned<String>, LayoutTable>,
    #[serde(default)]
    generators: BTreeMap<Spanned<String>, GeneratorTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with fields, epoch and tick")]
struct LayoutTable {
    fields: Setting,
    epoch: Setting,
    tick: Option<Setting>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [generators.orders]")]
struct GeneratorTable {
    layout: Option<Setting>,
    node: Option<Setting>,
    clock: Option<Setting>,
    sequence_start: Option<Setting>,
    on_rollback: Option<Setting>,
    max_lead: Option<Setting>,
    max_wait: Option<Setting>,
    grant_length: Option<Setting>,
    store: Option<Setting>,
    state_dir: Option<Setting>,
    url: Option<Setting>,
    url_env: Option<Setting>,
    schema: Option<Setting>,
    root_cert: Option<Setting>,
}

/// What a generator needs from the environment is an error only when it is asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry<E> {
    pub(super) written: GeneratorConfig,
    pub(super) node: Result<Node, E>,
    pub(super) store: Result<StoreConfig, E>,
}

pub(super) type Layouts = BTreeMap<String, Layout>;

/// The layout that `text` means: one of `layouts`, a preset or a definition.
pub(super) fn find_layout(layouts: &Layouts, text: &str) -> crate::Result<Layout> {
    layouts.get(&text.trim().to_lowercase()).map_or_else(|| text.parse(), |layout| Ok(*layout))
}

impl Document {
    pub(super) fn layouts(&self) -> Result<Layouts, Mistake> {
        let mut layouts = Layouts::new();
        for (name, table) in &self.layouts {
            let layout = table.layout()?;
            // A file may be older than a preset of the same name.
            let known = find_layout(&layouts, name.get_ref());
            if known.is_ok_and(|known| known.key() != layout.key()) {
                return Err(mistake(name, format!("layout {name} is already defined")));
            }
            layouts.insert(name.get_ref().trim().to_lowercase(), layout);
        }
        Ok(layouts)
    }

    pub(super) fn generators<E>(
        &self,
        layouts: &Layouts,
        folder: &Path,
        locate: &dyn Fn(Mistake) -> E,
    ) -> Result<BTreeMap<String, Entry<E>>, Mistake> {
        let mut generators = BTreeMap::new();
        for (name, table) in &self.generators {
            let written = table.as_written(layouts, folder)?;
            let node = table.node(name, &written).map_err(locate);
            let store = table.store_with_url(&written.store).map_err(locate);
            generators.insert(name.get_ref().clone(), Entry { written, node, store });
        }
        Ok(generators)
    }
}

impl LayoutTable {
    fn layout(&self) -> Result<Layout, Mistake> {
        let epoch = read(&self.epoch, |text| UnixTime::parse_as("epoch", text))?;
        let tick = read_optional(&self.tick, |text| parse_duration("tick", text))?;
        let tick = tick.unwrap_or(Layout::DEFAULT_TICK);
        Layout::from_fields(&text(&self.fields)?, epoch, tick).map_err(|error| {
            let at = match (&error, &self.tick) {
                (Error::Layout(LayoutError::Epoch), _) => &self.epoch,
                (Error::Layout(LayoutError::Tick), Some(tick)) => tick,
                _ => &self.fields,
            };
            mistake(at, error)
        })
    }
}

impl GeneratorTable {
    /// Checks all that the file itself says. The node is a stand-in if the file has none.
    fn as_written(&self, layouts: &Layouts, folder: &Path) -> Result<GeneratorConfig, Mistake> {
        let layout =
            read_optional(&self.layout, |text| find_layout(layouts, text))?.unwrap_or_default();
        let node = read_optional(&self.node, |text| parse_node(text, &layout))?;
        let sequence_start = read_optional(&self.sequence_start, |text| {
            let start: Sequence = text.parse()?;
            start.check(layout.ids_per_tick()).map(|()| start)
        })?;
        let max_lead = read_optional(&self.max_lead, Rules::parse_max_lead)?;
        let max_wait = read_optional(&self.max_wait, |text| parse_duration("max_wait", text))?;
        let grant_length = read_optional(&self.grant_length, Rules::parse_grant_length)?;
        let defaults = GeneratorConfig::new(node.unwrap_or(Node::Number(0)), self.store(folder)?);
        Ok(GeneratorConfig {
            layout,
            clock: read_optional(&self.clock, str::parse)?.unwrap_or_default(),
            sequence_start: sequence_start.unwrap_or_default(),
            on_rollback: read_optional(&self.on_rollback, str::parse)?.unwrap_or_default(),
            max_lead: max_lead.unwrap_or(defaults.max_lead),
            max_wait: max_wait.unwrap_or(defaults.max_wait),
            grant_length: grant_length.unwrap_or(defaults.grant_length),
            ..defaults
        })
    }

    fn node(&self, name: &Spanned<String>, written: &GeneratorConfig) -> Result<Node, Mistake> {
        let suffix = name.get_ref().to_ascii_uppercase();
        let suffix = suffix.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let variables = [&format!("{NODE_VARIABLE}_{suffix}"), NODE_VARIABLE];
        match variables.iter().find_map(|v| Some((v, env::var_os(v)?))) {
            Some((variable, value)) => parse_node(&value.to_string_lossy(), &written.layout)
                .map_err(|error| mistake(name, format!("{variable}: {error}"))),
            None if self.node.is_some() || written.layout.node_count() == 1 => {
                Ok(written.node.clone())
            }
            None => Err(mistake(name, format!("{name} has no node: set node or {NODE_VARIABLE}"))),
        }
    }

    fn store_with_url(&self, written: &StoreConfig) -> Result<StoreConfig, Mistake> {
        #[cfg(feature = "postgres")]
        if let (StoreConfig::Postgres(store), Some(at)) = (written, &self.url_env) {
            // The name is not repeated: a URL put here by mistake would carry its password.
            let unset = |_| mistake(at, "the variable that url_env names is not set");
            let url = env::var(text(at)?.trim()).map_err(unset)?;
            let store = crate::PostgresConfig { url, ..store.clone() };
            store.parse_url().map_err(|error| mistake(at, error))?;
            return Ok(StoreConfig::Postgres(store));
        }
        Ok(written.clone())
    }

    fn store(&self, folder: &Path) -> Result<StoreConfig, Mistake> {
        let kind = read_optional(&self.store, |text| Ok(text.trim().to_ascii_lowercase()))?;
        let kind = kind.as_deref().unwrap_or("file");
        let store = match (kind, &self.store) {
            (_, None) | ("file", _) => match read_path(&self.state_dir, folder)? {
                Some(state_dir) => StoreConfig::File(state_dir),
                None => StoreConfig::DefaultFolder,
            },
            ("volatile", _) => StoreConfig::Volatile,
            ("postgres", Some(at)) => self.postgres(at, folder)?,
            (_, Some(at)) => return Err(mistake(at, "store must be file, postgres or volatile")),
        };
        for (key, setting, owner) in [
            ("state_dir", &self.state_dir, "file"),
            ("url", &self.url, "postgres"),
            ("url_env", &self.url_env, "postgres"),
            ("schema", &self.schema, "postgres"),
            ("root_cert", &self.root_cert, "postgres"),
        ] {
            if let Some(at) = setting.as_ref().filter(|_| kind != owner) {
                return Err(mistake(at, format!("{key} needs store = {owner:?}")));
            }
        }
        Ok(store)
    }

    #[cfg(feature = "postgres")]
    fn postgres(&self, at: &Setting, folder: &Path) -> Result<StoreConfig, Mistake> {
        let mut store = crate::PostgresConfig::from("");
        match (&self.url, &self.url_env) {
            (Some(url), None) => {
                store.url = text(url)?;
                store.parse_url().map_err(|error| mistake(url, error))?;
            }
            (None, Some(_)) => {}
            _ => return Err(mistake(at, "this store needs either url or url_env")),
        }
        if let Some(schema) = &self.schema {
            store.schema = text(schema)?;
        }
        store.root_cert = read_path(&self.root_cert, folder)?;
        Ok(StoreConfig::Postgres(store))
    }

    #[cfg(not(feature = "postgres"))]
    fn postgres(&self, at: &Setting, _: &Path) -> Result<StoreConfig, Mistake> {
        Err(mistake(at, "this store needs the crate's postgres feature"))
    }
}

fn parse_node(text: &str, layout: &Layout) -> crate::Result<Node> {
    let node: Node = text.parse()?;
    node.resolve(layout).map(|_| node)
}

/// A value as the text that the shared parsers read. A table becomes `key=value` pairs.
fn text(setting: &Setting) -> Result<String, Mistake> {
    fn written(value: &Value) -> Option<String> {
        match value {
            Value::String(text) => Some(text.clone()),
            Value::Integer(number) => Some(number.to_string()),
            Value::Datetime(time) => Some(time.to_string()),
            Value::Table(table) => {
                let pair = |(key, value)| Some(format!("{key}={}", written(value)?));
                let pairs: Option<Vec<_>> = table.iter().map(pair).collect();
                Some(pairs?.join(","))
            }
            _ => None,
        }
    }
    let value = setting.get_ref();
    written(value).ok_or_else(|| {
        let found = value.type_str();
        mistake(setting, format!("expected a string or a whole number, found this {found}"))
    })
}

fn read<T>(setting: &Setting, parse: impl Fn(&str) -> crate::Result<T>) -> Result<T, Mistake> {
    parse(&text(setting)?).map_err(|error| mistake(setting, error))
}

fn read_optional<T>(
    setting: &Option<Setting>,
    parse: impl Fn(&str) -> crate::Result<T>,
) -> Result<Option<T>, Mistake> {
    setting.as_ref().map(|at| read(at, parse)).transpose()
}

fn read_path(setting: &Option<Setting>, folder: &Path) -> Result<Option<PathBuf>, Mistake> {
    read_optional(setting, |text| match text.trim() {
        "" => Err(Error::invalid("path", text, "it is empty")),
        path if path.starts_with(['~', '$']) => {
            Err(Error::invalid("path", text, "~ and $ are not expanded; write the path out"))
        }
        path => Ok(folder.join(path)),
    })
}
