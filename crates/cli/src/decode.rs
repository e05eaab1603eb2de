use std::io::{self, Write};

use anyhow::Result;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use snowflake_id_backends::{Field, Id, Layout};

use crate::input::Input;
use crate::output::{self, Output};
use crate::source::Source;

const ID_WIDTH: usize = 19;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Print one JSON object a line in place of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(arguments: &Arguments, out: &mut Output) -> Result<()> {
    let layout = arguments.source.layout()?;
    let (fields, mut times) = (&layout.fields()[1..], Times::new(&layout));
    if arguments.json {
        let keys: Vec<_> = fields.iter().map(|field| format!(",\"{}\":", field.name())).collect();
        return arguments.input.for_each(&layout, out, |id, out| {
            Ok(json_line(out, id, times.of(id)?, fields.iter().zip(&keys))?)
        });
    }
    let widths: Vec<_> = fields.iter().map(column_width).collect();
    let time_width = times.of(Id::default())?.len();
    write!(out, "{:>ID_WIDTH$}  {:time_width$}", "id", "timestamp")?;
    for (field, width) in fields.iter().zip(&widths) {
        write!(out, "{:>width$}", field.name())?;
    }
    writeln!(out)?;
    arguments.input.for_each(&layout, out, |id, out| {
        Ok(table_row(out, id, times.of(id)?, fields.iter().zip(&widths))?)
    })
}

fn column_width(field: &Field) -> usize {
    let digits = (1_u64 << field.bits()).ilog10() as usize + 1;
    2 + digits.max(field.name().len())
}

fn json_line<'a>(
    out: &mut Output,
    id: Id,
    time: &str,
    fields: impl Iterator<Item = (&'a Field, &'a String)>,
) -> io::Result<()> {
    out.write_all(b"{\"id\":\"")?;
    output::number(out, id.as_u64())?;
    out.write_all(b"\",\"timestamp\":\"")?;
    out.write_all(time.as_bytes())?;
    out.write_all(b"\"")?;
    for (field, key) in fields {
        out.write_all(key.as_bytes())?;
        output::number(out, field.value(id))?;
    }
    out.write_all(b"}\n")
}

fn table_row<'a>(
    out: &mut Output,
    id: Id,
    time: &str,
    fields: impl Iterator<Item = (&'a Field, &'a usize)>,
) -> io::Result<()> {
    right_aligned(out, id.as_u64(), ID_WIDTH)?;
    out.write_all(b"  ")?;
    out.write_all(time.as_bytes())?;
    for (field, width) in fields {
        right_aligned(out, field.value(id), *width)?;
    }
    out.write_all(b"\n")
}

fn right_aligned(out: &mut Output, number: u64, width: usize) -> io::Result<()> {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.write_all(&[b' '; 40][..width - digits.len()])?;
    out.write_all(digits.as_bytes())
}

/// Prints IDs' times at one length: to the millisecond, or finer if the layout is.
struct Times<'a> {
    layout: &'a Layout,
    printer: DateTimePrinter,
    text: String,
}

impl<'a> Times<'a> {
    fn new(layout: &'a Layout) -> Self {
        let is_whole = layout.epoch().as_micros() % 1000 == 0
            && layout.tick().subsec_micros().is_multiple_of(1000);
        let printer = DateTimePrinter::new().precision(Some(if is_whole { 3 } else { 6 }));
        Self { layout, printer, text: String::new() }
    }

    fn of(&mut self, id: Id) -> Result<&str> {
        let time = Timestamp::from_microsecond(self.layout.timestamp(id)?.as_micros())?;
        self.text.clear();
        self.printer.print_timestamp(&time, &mut self.text)?;
        Ok(&self.text)
    }
}
