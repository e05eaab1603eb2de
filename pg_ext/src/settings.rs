//! The four `snowflake_id.*` settings.

use std::ffi::CStr;
use std::sync::Arc;

use pgrx::PgSqlErrorCode;
use snowflake_id_backends::{
    Error, Layout, Node, Rollback, Rules, Sequence, SequenceStart, default_rules,
};

use crate::mint;
use crate::postgres::backend::PerBackend;
use crate::postgres::guc::{self, Setting, Value};
use crate::refusal::{Refusal, Result};

/// Declares a setting. Blank text means its default.
macro_rules! setting {
    ($type:ident -> $value:ty, $name:literal = $default:literal, $parse:expr, $about:literal, $hint:literal) => {
        struct $type;

        impl $type {
            const HINT: &str = $hint;

            fn value() -> &'static Value {
                static VALUE: PerBackend<Value> = Value::new();
                &VALUE
            }

            fn parse(text: &str) -> Result<$value> {
                let text = if text.trim().is_empty() { &$default.to_string_lossy() } else { text };
                $parse(text).map_err(|error| Refusal::from(error).with_hint(Self::HINT))
            }

            fn get() -> Result<$value> {
                Self::parse(&Self::value().get().ok_or_else(|| overridden($name))?)
            }
        }

        impl Setting for $type {
            const NAME: &CStr = $name;
            const DESCRIPTION: &CStr = $about;
            const DEFAULT: &CStr = $default;

            fn check(text: &str) -> Result<()> {
                Self::parse(text).map(drop)
            }

            fn changed() {
                mint::settings_changed();
            }
        }
    };
}

setting!(
    NodeSetting -> Option<Node>, c"snowflake_id.node" = c"", parse_node,
    c"This server's node: a number, or fields such as datacenter=1,worker=3.",
    "Set snowflake_id.node in the server's configuration to a node of the layout, and reload."
);
setting!(
    OnRollback -> Rollback, c"snowflake_id.on_rollback" = c"continue", str::parse,
    c"What to do while the clock is behind: continue, tolerate(2s), wait(2s) or fail.",
    "Correct snowflake_id.on_rollback in the server's configuration, and reload."
);
setting!(
    MaxLead -> std::time::Duration, c"snowflake_id.max_lead" = c"2s", Rules::parse_max_lead,
    c"How far ahead of the clock a burst may run before it waits.",
    "Set snowflake_id.max_lead in the server's configuration, from 0 to 1h, and reload."
);
setting!(
    Start -> Sequence, c"snowflake_id.sequence_start" = c"random", str::parse,
    c"Where each tick's sequence starts: zero, random or random(limit).",
    "Correct snowflake_id.sequence_start in the server's configuration, and reload."
);

pub(crate) fn define() {
    NodeSetting::value().define::<NodeSetting>();
    OnRollback::value().define::<OnRollback>();
    MaxLead::value().define::<MaxLead>();
    Start::value().define::<Start>();
    guc::reserve_prefix(c"snowflake_id");
}

/// This server's node in `layout`, or `None` if no node is configured.
pub(crate) fn node(layout: &Layout) -> Result<Option<u64>> {
    let resolved = NodeSetting::get()?.map(|node| node.resolve(layout)).transpose();
    let nodes = resolved.map_err(|error| Refusal::from(error).with_hint(NodeSetting::HINT))?;
    Ok(nodes.map(|nodes| *nodes.start()))
}

pub(crate) fn rules(layout: &Layout) -> Result<Rules> {
    let start = Start::get()?;
    let checked = start.check(layout.ids_per_tick());
    checked.map_err(|error| Refusal::from(error).with_hint(Start::HINT))?;
    Ok(Rules {
        sequence_start: Arc::new(start),
        on_rollback: Arc::new(OnRollback::get()?),
        max_lead: MaxLead::get()?,
        ..default_rules()
    })
}

fn parse_node(text: &str) -> std::result::Result<Option<Node>, Error> {
    if text.is_empty() {
        return Ok(None);
    }
    match text.parse()? {
        Node::Range(_) => Err(Error::invalid("node", text, "a server is one node, not a range")),
        Node::Number(..0) => Err(Error::invalid("node", text, "it must be 0 or more")),
        node => Ok(Some(node)),
    }
}

fn overridden(name: &CStr) -> Refusal {
    Refusal::new(
        PgSqlErrorCode::ERRCODE_CANT_CHANGE_RUNTIME_PARAM,
        format!(
            "{name:?} was set for this connection, role or database, which hides the server's value"
        ),
        "Remove it from the connection's options and from ALTER ROLE or ALTER DATABASE, and reconnect.",
    )
}
