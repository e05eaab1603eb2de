//! The SQL files, and putting them together.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::Value;

const STATE: &str = "snowflake_id_state.";

/// In order. Each can run again over what it made.
const OWN: &[&str] = &[
    include_str!("../../sql/state.sql"),
    include_str!("../../sql/layouts.sql"),
    include_str!("../../sql/arithmetic.sql"),
    include_str!("../../sql/compute.sql"),
    include_str!("../../sql/text.sql"),
    include_str!("../../sql/generators.sql"),
    include_str!("../../sql/reserve.sql"),
    include_str!("../../sql/mint.sql"),
    include_str!("../../sql/batch.sql"),
    include_str!("../../sql/admin.sql"),
];

/// Links to the extension's own files, in its order.
const SHARED: &[&str] = &[
    include_str!("../../sql/shared/convert_columns.sql"),
    include_str!("../../sql/shared/convert_dependents.sql"),
    include_str!("../../sql/shared/convert_plan.sql"),
    include_str!("../../sql/shared/convert_obstacles.sql"),
    include_str!("../../sql/shared/convert_flows.sql"),
    include_str!("../../sql/shared/convert_suspects.sql"),
    include_str!("../../sql/shared/convert.sql"),
    include_str!("../../sql/shared/partitions_plan.sql"),
    include_str!("../../sql/shared/partitions.sql"),
];

// A checkout without symbolic links has the link's target in place of the SQL.
const _: () = assert!(SHARED[0].as_bytes()[0] != b'.', "check out with core.symlinks=true");

pub(super) fn install(schema: &str, catalog: &Value, names_a_node: bool) -> String {
    let shared_names = created(SHARED).map(|name| name.trim_start_matches(STATE));
    include_str!("../../sql/install.sql")
        .replace("@own_parts@\n", &statements(OWN))
        .replace("@shared_parts@\n", &statements(SHARED))
        .replace("@extschema@", &format!("\"{schema}\""))
        .replace("@version@", env!("CARGO_PKG_VERSION"))
        .replace("@public_names@", &public_names())
        .replace("@shared_names@", &list(shared_names))
        .replace("@names_a_node@", &names_a_node.to_string())
        .replace("@schema_literal@", &literal(schema))
        .replace("@catalog@", &literal(&catalog.to_string()))
}

pub(super) fn move_to_extension() -> String {
    include_str!("../../sql/to_extension.sql").replace("@public_names@", &public_names())
}

fn statements(parts: &[&str]) -> String {
    parts.iter().map(|part| format!("    EXECUTE $part$\n{part}$part$;\n\n")).collect()
}

/// The names of the routines, types and views that `parts` create, as they are written there.
fn created(parts: &[&'static str]) -> impl Iterator<Item = &'static str> {
    parts.iter().flat_map(|part| part.lines()).filter_map(|line| {
        let rest = line.trim_start().strip_prefix("CREATE ")?.trim_start_matches("OR REPLACE ");
        let (kind, rest) = rest.split_once(' ')?;
        let is_wanted = ["FUNCTION", "PROCEDURE", "TYPE", "DOMAIN", "VIEW"].contains(&kind);
        rest.split(['(', ' ']).next().filter(|_| is_wanted)
    })
}

fn public_names() -> String {
    let public = created(OWN).chain(created(SHARED)).filter(|name| !name.starts_with(STATE));
    list(public.map(|name| name.trim_start_matches("@extschema@.")))
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(names)).join(",")
}

/// A string that means the same under any setting, and cannot end a dollar quote around it.
fn literal(text: &str) -> String {
    let mut literal = "E'".to_owned();
    for character in text.chars() {
        match character {
            '\'' | '\\' | '$' => write!(literal, "\\x{:x}", character as u8).expect("in memory"),
            _ => literal.push(character),
        }
    }
    literal + "'"
}

#[test]
fn the_shared_files_are_the_extensions_conversion_and_partition_files() {
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../pg_ext/src");
    let code = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let is_shared = |path: &&str| path.contains("/convert") || path.contains("/partition");
    let files = code.split('"').filter(|text| text.ends_with(".sql")).filter(is_shared);
    let read = |path| std::fs::read_to_string(source.join(path)).unwrap();
    assert!(files.map(read).eq(SHARED.iter().copied()), "SHARED differs from pg_ext/src/lib.rs");
}
