//! IDs from the arguments or, a line at a time, from standard input.

use std::io::{self, BufRead, BufReader, Write};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use snowflake_id_backends::{Error, Id, Layout};

use crate::output::{self, Output};

const LINE_LIMIT: usize = 1024;

#[derive(clap::Args)]
pub(crate) struct Input {
    /// The IDs [default: standard input, one a line]
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    ids: Vec<String>,
    /// Use the 13-character text form in place of decimals
    #[arg(long)]
    pub(crate) text: bool,
}

impl Input {
    /// Calls `handle` for each good ID, reports each bad one, and fails at the end if there was any.
    pub(crate) fn for_each(
        &self,
        layout: &Layout,
        out: &mut Output,
        mut handle: impl FnMut(Id, &mut Output) -> Result<()>,
    ) -> Result<()> {
        let place = if self.ids.is_empty() { "line" } else { "argument" };
        let mut bad = 0_u64;
        let mut take = |number: u64, item: &str, out: &mut Output| {
            self.parse(item).and_then(|id| layout.check(id)).map_or_else(
                |error| {
                    bad += 1;
                    output::complain(format_args!("{place} {number}: {error}"));
                    Ok(())
                },
                |id| handle(id, out),
            )
        };
        if self.ids.is_empty() {
            for_each_line(out, take)?;
        } else {
            (1..).zip(&self.ids).try_for_each(|(number, item)| take(number, item, out))?;
        }
        ensure!(bad == 0, "{bad} of the IDs could not be read");
        Ok(())
    }

    #[inline]
    fn parse(&self, item: &str) -> Result<Id, Error> {
        // JSON and spreadsheets quote IDs to keep their digits, and leave separators behind.
        let item = item.trim().trim_end_matches([',', ';']);
        let unquoted = item.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let item = unquoted.unwrap_or(item);
        if self.text { Id::from_text(item) } else { item.parse() }
    }
}

/// Lines end with LF, CRLF or CR. Blank ones are skipped, but counted.
fn for_each_line(
    out: &mut Output,
    mut take: impl FnMut(u64, &str, &mut Output) -> Result<()>,
) -> Result<()> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    let text = decoder.utf8_passthru(true).strip_bom(true).build(io::stdin().lock());
    let mut input = BufReader::with_capacity(1 << 16, text);
    let (mut line, mut number, mut after_cr) = (Vec::new(), 1, false);
    loop {
        if input.buffer().is_empty() {
            // The next read may block, and whoever feeds us may be waiting for an answer.
            out.flush()?;
        }
        let available = input.fill_buf().context("cannot read standard input")?;
        let end = memchr::memchr2(b'\n', b'\r', available);
        line.extend_from_slice(&available[..end.unwrap_or(available.len())]);
        ensure!(line.len() <= LINE_LIMIT, "line {number} is longer than {LINE_LIMIT} bytes");
        let (terminator, length) = (end.map(|end| available[end]), available.len());
        input.consume(end.map_or(length, |end| end + 1));
        if terminator.is_none() && length > 0 {
            continue;
        }
        let text = String::from_utf8_lossy(&line);
        if !text.trim().is_empty() {
            take(number, &text, out)?;
        }
        let Some(terminator) = terminator else { return Ok(()) };
        number += u64::from(!(after_cr && line.is_empty() && terminator == b'\n'));
        after_cr = terminator == b'\r';
        line.clear();
    }
}
