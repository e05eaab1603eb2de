//! A process-wide map from name to generator, so that code far apart shares one node.
//!
//! ```
//! use snowflake_id_backends::{GeneratorConfig, StoreConfig, registry};
//!
//! # let folder = tempfile::tempdir()?;
//! # let state_dir = folder.path().to_owned();
//! let config = GeneratorConfig::new(7, StoreConfig::File(state_dir));
//! let first = registry::get_or_build("orders", &config)?.next_id()?;
//! let second = registry::get("orders").expect("built above").next_id()?;
//! assert!(second > first);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use crate::{Error, Generator, GeneratorConfig};

/// Why [`get_or_build`] failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    /// The name is in use with another configuration.
    #[error("generator {name:?} already exists with another configuration: {}", differences.join("; "))]
    Conflict {
        /// The generator's name.
        name: String,
        /// One line for each setting that differs.
        differences: Vec<String>,
    },
    /// The generator could not be built. A later call tries again.
    #[error(transparent)]
    Build(#[from] Error),
}

#[derive(Default)]
struct Entry {
    built: OnceLock<(GeneratorConfig, Generator)>,
    /// Held while building, which can take seconds and must not hold up other names.
    building: Mutex<()>,
}

static ENTRIES: RwLock<BTreeMap<String, Arc<Entry>>> = RwLock::new(BTreeMap::new());

/// The generator called `name`, if it has been built in this process.
pub fn get(name: &str) -> Option<Generator> {
    Some(find(name)?.built.get()?.1.clone())
}

/// The generator called `name`, built from `config` by the first caller. A forked child builds
/// its own.
pub fn get_or_build(name: &str, config: &GeneratorConfig) -> Result<Generator, RegistryError> {
    let entry = find(name).unwrap_or_else(|| insert(name));
    let (existing, generator) = match entry.built.get() {
        Some(built) => built,
        None => build(&entry, config)?,
    };
    if existing != config {
        return Err(RegistryError::Conflict {
            name: name.to_owned(),
            differences: existing.differences(config),
        });
    }
    Ok(generator.clone())
}

fn build<'a>(
    entry: &'a Entry,
    config: &GeneratorConfig,
) -> Result<&'a (GeneratorConfig, Generator), Error> {
    let _turn = entry.building.lock();
    if let Some(built) = entry.built.get() {
        return Ok(built);
    }
    let generator = config.build()?;
    Ok(entry.built.get_or_init(|| (config.clone(), generator)))
}

fn find(name: &str) -> Option<Arc<Entry>> {
    let entries = ENTRIES.read().unwrap_or_else(PoisonError::into_inner);
    entries.get(name).filter(|e| !is_inherited(e)).cloned()
}

fn insert(name: &str) -> Arc<Entry> {
    let mut entries = ENTRIES.write().unwrap_or_else(PoisonError::into_inner);
    let entry = entries.entry(name.to_owned()).or_default();
    if is_inherited(entry) {
        *entry = Arc::default();
    }
    Arc::clone(entry)
}

fn is_inherited(entry: &Entry) -> bool {
    let built = entry.built.get();
    built.is_some_and(|(_, generator)| generator.is_inherited())
}
