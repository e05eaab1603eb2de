use std::io::Write;

use anyhow::Result;
use snowflake_id_backends::{Clock, Config, Layout, SystemClock};

use crate::output::Output;
use crate::source::Source;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The layout to draw, as for --layout [default: list them all]
    #[arg(value_name = "LAYOUT", conflicts_with = "layout")]
    name: Option<String>,
    #[command(flatten)]
    source: Source,
}

pub(crate) fn run(Arguments { name, source }: &Arguments, out: &mut Output) -> Result<()> {
    let config = source.config()?;
    match name {
        Some(name) => draw(&config.layout(name)?, out),
        None if source.names_a_layout() => draw(&source.layout_in(&config)?, out),
        None => list(&config, out),
    }
}

fn list(config: &Config, out: &mut Output) -> Result<()> {
    let presets = Layout::PRESETS.iter().map(|(name, layout)| (*name, layout));
    writeln!(out, "{:12}{:>7}{:>14}  {:12}fields", "name", "nodes", "IDs a second", "expires")?;
    for (name, layout) in presets.chain(config.layouts()) {
        let (nodes, rate) = (layout.node_count(), layout.ids_per_second());
        let (expiry, fields) = (layout.expiry().to_string(), layout.fields_text());
        writeln!(out, "{name:12}{nodes:>7}{rate:>14.0}  {expiry:.10}  {fields}")?;
    }
    Ok(())
}

fn draw(layout: &Layout, out: &mut Output) -> Result<()> {
    let longest_name = layout.fields().iter().map(|field| field.name().len()).max();
    let width = longest_name.unwrap_or_default();
    writeln!(out, "{layout}\n\n{:width$}     63{:>62}", "", 0)?;
    for field in layout.fields() {
        let held = field.shift()..field.shift() + field.bits();
        let bits: String =
            (0..64).rev().map(|bit| if held.contains(&bit) { '#' } else { '.' }).collect();
        writeln!(out, "{:width$} {:>2}  {bits}", field.name(), field.bits())?;
    }
    let expires = if layout.expiry() <= SystemClock.now() { "expired" } else { "expires" };
    writeln!(out, "\nepoch    {}\ntick     {:?}", layout.epoch(), layout.tick())?;
    writeln!(out, "{expires}  {}\nnodes    {}", layout.expiry(), layout.node_count())?;
    Ok(writeln!(out, "rate     {} IDs a second on each node", layout.ids_per_second())?)
}
