use std::io::{BufRead, BufReader, Read, Write};

use anyhow::{Context, Result, ensure};

use crate::output::Output;

const LINE_LIMIT: usize = 1024;

/// Lines end with LF, CRLF or CR. Blank ones are skipped, but counted.
pub(super) fn for_each(
    text: impl Read,
    out: &mut Output,
    mut take: impl FnMut(u64, &str, &mut Output) -> Result<()>,
) -> Result<()> {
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
