//! One column of a CSV file.

use std::borrow::Cow;
use std::io::Read;
use std::num::NonZeroUsize;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder};
use snowflake_id_backends::{Error, Id};

/// Commas come late, because they also stand inside the cells of files that use the others.
const DELIMITERS: &[u8] = b"\t;,|";
/// The header is looked for in this many bytes.
const HEAD_LIMIT: u64 = 1 << 16;
const ROW_LIMIT: u64 = 16 << 20;
const NULLS: [&str; 3] = ["", "NULL", "\\N"];
/// Added as a last row. The reader says nothing of a quote that is left open, but swallows this.
const END: &[u8] = b"\n\0end\0\n";

#[derive(Clone)]
pub(super) enum Column {
    Name(String),
    Number(NonZeroUsize),
}

impl FromStr for Column {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().parse::<usize>() {
            Ok(number) => NonZeroUsize::new(number).map(Self::Number).ok_or("the first is 1"),
            Err(_) => Ok(Self::Name(text.to_owned())),
        }
    }
}

/// The first row that has the column. Rows above it are titles.
struct Header {
    row: u64,
    delimiter: u8,
    cells: ByteRecord,
    /// Where the column is. A name can be there more than once.
    places: Vec<usize>,
}

impl Column {
    /// Calls `take` with the number of each row that has a value, and what `parse` makes of it.
    pub(super) fn for_each(
        &self,
        mut text: impl Read,
        parse: impl Fn(&str) -> Result<Id, Error>,
        mut take: impl FnMut(u64, Result<Id, Error>) -> Result<()>,
    ) -> Result<()> {
        let mut head = Vec::new();
        text.by_ref().take(HEAD_LIMIT).read_to_end(&mut head)?;
        let header = self.header(&head)?;
        let (place, width) = (header.places[0], header.cells.len());
        // A file with no header starts with an ID, or with what a spreadsheet has left of one.
        let name = Some(cell_text(&header.cells[place])).filter(|cell| {
            matches!(self, Self::Name(_))
                || parse(cell).is_err() && !cell.starts_with(|c: char| c.is_ascii_digit())
        });

        let mut rows = reader(header.delimiter, head.chain(text).chain(END).take(0));
        let (mut cells, mut row) = (ByteRecord::new(), 0);
        loop {
            rows.get_mut().set_limit(ROW_LIMIT);
            ensure!(rows.read_byte_record(&mut cells)?, "row {row} leaves a quote open");
            row += 1;
            let is_whole = rows.get_ref().limit() > 0;
            ensure!(is_whole, "row {row} is longer than 16 MiB: is a quote left open?");
            match cells.get(place).map(cell_text) {
                _ if cells.as_slice() == END.trim_ascii() => return Ok(()),
                _ if row < header.row || is_blank(cells.iter()) => {}
                _ if cells.len() > width && !is_blank(cells.iter().skip(width)) => {
                    take(row, Err(misshapen(&cells, &header)))?;
                }
                None => take(row, Err(misshapen(&cells, &header)))?,
                Some(cell) if NULLS.contains(&cell.trim()) || name.as_ref() == Some(&cell) => {}
                Some(cell) => take(row, parse(&cell))?,
            }
        }
    }

    /// The delimiter is the one under which the column turns up soonest.
    fn header(&self, head: &[u8]) -> Result<Header> {
        let under = |&delimiter: &u8| {
            let rows = (1..).zip(reader(delimiter, head).into_byte_records().flatten());
            // Excel's way to name the delimiter is not a row of the table.
            let mut rows = rows.filter(|(_, cells)| !cells.as_slice().starts_with(b"sep="));
            rows.find_map(|(row, cells)| {
                let places = self.places_in(&cells);
                (!places.is_empty()).then_some(Header { row, delimiter, cells, places })
            })
        };
        let headers = DELIMITERS.iter().filter_map(under);
        let header = headers.min_by_key(|header| (header.row, header.cells.len() == 1));
        let header = header.with_context(|| self.missing_from(head))?;
        if let [first, second, ..] = header.places[..] {
            bail!("columns {} and {} have that name: give a number", first + 1, second + 1);
        }
        Ok(header)
    }

    fn places_in(&self, cells: &ByteRecord) -> Vec<usize> {
        let fold = |name: &str| {
            name.trim().trim_matches('"').to_lowercase().replace(char::is_whitespace, "_")
        };
        let is_wanted = |place: &usize| match self {
            Self::Name(name) => fold(name) == fold(&cell_text(&cells[*place])),
            Self::Number(number) => number.get() == place + 1 && !is_blank(cells.iter()),
        };
        (0..cells.len()).filter(is_wanted).collect()
    }

    fn missing_from(&self, head: &[u8]) -> String {
        let head = String::from_utf8_lossy(head);
        let start = head.trim_start().split(['\r', '\n']).next().unwrap_or_default();
        let start: String = start.chars().take(200).collect();
        match self {
            _ if start.is_empty() => "the file is empty".to_owned(),
            Self::Name(name) => format!("there is no column {name:?}: the file starts {start:?}"),
            Self::Number(n) => format!("there is no column {n}: the file starts {start:?}"),
        }
    }
}

fn reader<R: Read>(delimiter: u8, text: R) -> Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

#[inline]
fn cell_text(cell: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(cell)
}

#[inline]
fn is_blank<'a>(mut cells: impl Iterator<Item = &'a [u8]>) -> bool {
    cells.all(|cell| cell.trim_ascii().is_empty())
}

#[cold]
fn misshapen(cells: &ByteRecord, header: &Header) -> Error {
    let text: Vec<_> = cells.iter().map(cell_text).collect();
    let (row, width) = (header.row, header.cells.len());
    let reason = format!("it has {} cells, and row {row} has {width}", cells.len());
    Error::invalid("row", &text.join(&char::from(header.delimiter).to_string()), reason)
}
