use alloc::borrow::ToOwned;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::RangeInclusive;
use core::str::FromStr;

use super::bits::fit;
use super::syntax::{items, within_limit};
use super::{Field, Layout, mask};
use crate::{Error, Result};

/// Which node a generator is, or which nodes it may lease from.
///
/// It parses from a number (`7`), fields (`datacenter=1,worker=3`) or an inclusive range (`1-8`).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// One node: all the node fields, read as one number.
    Number(i64),
    /// One node, with a value for each node field.
    Fields(Vec<(String, i64)>),
    /// Any free node of this range.
    Range(RangeInclusive<i64>),
}

impl Node {
    /// The node numbers that this means in `layout`.
    pub fn resolve(&self, layout: &Layout) -> Result<RangeInclusive<u64>> {
        let fit_node = |node: &i64| fit("node", *node, layout.node_count() - 1);
        match self {
            Self::Number(node) => fit_node(node).map(|node| node..=node),
            Self::Fields(values) => join_fields(layout, values).map(|node| node..=node),
            Self::Range(range) if range.is_empty() => {
                let text = format!("{}-{}", range.start(), range.end());
                Err(Error::invalid("node range", &text, "it ends below its start"))
            }
            Self::Range(range) => Ok(fit_node(range.start())?..=fit_node(range.end())?),
        }
    }
}

fn join_fields(layout: &Layout, values: &[(String, i64)]) -> Result<u64> {
    let is_node = |field: &&Field| !field.name.is("sequence");
    let fields: Vec<_> = layout.fields()[1..].iter().filter(is_node).collect();
    let mismatch = || {
        let given: Vec<_> = values.iter().map(|(k, v)| format!("{k}={v}")).collect();
        let names: Vec<_> = fields.iter().map(|field| field.name()).collect();
        let reason = format!(
            "give each node field of layout {layout} once ({}), or one number from 0 to {}",
            names.join(", "),
            layout.node_count() - 1
        );
        Error::invalid("node", &given.join(","), reason)
    };
    if values.len() != fields.len() {
        return Err(mismatch());
    }
    fields.iter().try_fold(0, |node, field| {
        let given = values.iter().find(|(name, _)| field.name.is(name));
        let (_, value) = given.ok_or_else(mismatch)?;
        Ok(node << field.bits | fit(field.name(), *value, mask(field.bits))?)
    })
}

impl From<i64> for Node {
    fn from(node: i64) -> Self {
        Self::Number(node)
    }
}

impl From<RangeInclusive<i64>> for Node {
    fn from(range: RangeInclusive<i64>) -> Self {
        Self::Range(range)
    }
}

impl<const N: usize> From<[(&str, i64); N]> for Node {
    fn from(fields: [(&str, i64); N]) -> Self {
        Self::Fields(fields.map(|(name, value)| (name.to_owned(), value)).into())
    }
}

impl FromStr for Node {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = within_limit("node", text)?;
        parse(text).ok_or_else(|| {
            let reason = "expected a number (7), fields (datacenter=1,worker=3) or a range (1-8)";
            Error::invalid("node", text, reason)
        })
    }
}

fn parse(text: &str) -> Option<Node> {
    let number = |text: &str| text.trim().parse::<i64>().ok();
    if let Some(node) = number(text) {
        return Some(Node::Number(node));
    }
    if let Some((first, last)) = text.split_once('-').filter(|_| !text.contains('=')) {
        return Some(Node::Range(number(first)?..=number(last)?));
    }
    let field = |item: &str| {
        let (name, value) = item.split_once('=')?;
        Some((name.trim().to_ascii_lowercase(), number(value)?))
    };
    let fields: Vec<_> = items(text, ',').map(field).collect::<Option<_>>()?;
    (!fields.is_empty()).then_some(Node::Fields(fields))
}
