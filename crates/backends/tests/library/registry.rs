use std::thread;
use std::time::Duration;

use snowflake_id_backends::registry::{self, RegistryError};
use snowflake_id_backends::{GeneratorConfig, Layout, StoreConfig};

use crate::support::*;

#[test]
fn racing_first_calls_build_one_generator() {
    let host = Host::new();
    // A second generator on this one node could only time out.
    let config = GeneratorConfig::new(3, StoreConfig::File(host.folder.path().into()));
    assert!(registry::get("racing").is_none());
    thread::scope(|scope| {
        let first_call = || draw(&registry::get_or_build("racing", &config).unwrap(), 100);
        let threads = [(); 16].map(|()| scope.spawn(first_call));
        assert_distinct(threads.into_iter().flat_map(|t| t.join().unwrap()).collect());
    });
    assert!(registry::get("racing").is_some());
}

#[test]
fn another_configuration_is_an_error_that_shows_the_difference() {
    let mut config = GeneratorConfig::new(21, StoreConfig::Volatile);
    registry::get_or_build("conflict", &config).unwrap();
    (config.layout, config.max_lead) = (Layout::DISCORD, Duration::ZERO);
    assert_eq!(
        registry::get_or_build("conflict", &config).unwrap_err().to_string(),
        "generator \"conflict\" already exists with another configuration: \
         layout is Layout(twitter), not Layout(discord); max_lead is 2s, not 0ns"
    );
}

#[test]
fn a_failed_build_does_not_take_the_name() {
    let build =
        |node| registry::get_or_build("retry", &GeneratorConfig::new(node, StoreConfig::Volatile));
    assert!(matches!(build(5000), Err(RegistryError::Build(_))));
    assert!(build(22).is_ok());
}
