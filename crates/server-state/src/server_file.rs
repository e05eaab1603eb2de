//! What the server stores for all of its databases, and its text.
//!
//! The first line has one length and fits a disk sector. The others are only ever added. So the
//! file can be rewritten in place, and a power cut leaves each line old, new or plainly damaged.

use std::fmt::Write;

use snowflake_id_core::UnixTime;
use xxhash_rust::xxh3::xxh3_64;

use crate::history::{Event, History, Identity, Kind};
use crate::lanes::Marks;
use crate::request::Refusal;

const MAGIC: &str = "snowflake-id-server";
const FORMAT: &str = "2";

/// In place of a database, once a second one has minted.
pub(crate) const SEVERAL: u32 = u32::MAX;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServerFile {
    pub(crate) marks: Marks,
    /// The timeline on which the marks were written, or 0.
    pub(crate) timeline: u32,
    /// The only database that has minted, or 0, or [`SEVERAL`].
    pub(crate) minted_in: u32,
    pub(crate) history: History,
}

impl ServerFile {
    /// Reads the file, and counts the lines that are damaged. Those are left out: each database's
    /// own mark still keeps its IDs apart.
    pub fn parse(text: &str) -> Result<(Self, usize), Refusal> {
        let (mut file, mut damaged) = (Self::default(), 0);
        for line in text.lines() {
            if let [MAGIC, format] = line.split(' ').take(2).collect::<Vec<_>>()[..]
                && format.parse::<u32>().is_ok()
                && format != FORMAT
            {
                return Err(Refusal::LaterFormat(format.to_owned()));
            }
            let body = line.rsplit_once(' ').map(|(body, _)| body);
            let body = body.filter(|body| with_checksum(body).trim_end() == line);
            match body.unwrap_or_default().split(' ').collect::<Vec<_>>()[..] {
                [MAGIC, FORMAT, ref words @ ..] if file.read_marks(words).is_some() => {}
                ref words => match read_event(words) {
                    Some(event) => file.history.0.push(event),
                    None => damaged += 1,
                },
            }
        }
        Ok((file, damaged))
    }

    fn read_marks(&mut self, words: &[&str]) -> Option<()> {
        let [common, ahead, ahead_from, fixed, timeline, minted_in] = numbers(words)?;
        let [common, ahead, ahead_from, fixed] =
            [common, ahead, ahead_from, fixed].map(UnixTime::from_micros);
        self.marks = Marks { ends: [common, ahead], ahead_from, fixed };
        (self.timeline, self.minted_in) = (timeline.try_into().ok()?, minted_in.try_into().ok()?);
        Some(())
    }

    pub fn to_text(&self) -> String {
        let Marks { ends: [common, ahead], ahead_from, fixed } = self.marks;
        let mut header = format!("{MAGIC} {FORMAT}");
        let times = [common, ahead, ahead_from, fixed].map(UnixTime::as_micros);
        for number in times.into_iter().chain([self.timeline.into(), self.minted_in.into()]) {
            let _ = write!(header, " {number:020}");
        }
        let events = self.history.0.iter().map(|Event { step, server, kind, node, mark }| {
            format!("{} {step} {} {node} {}", kind.name(), server.0, mark.as_micros())
        });
        [header].into_iter().chain(events).map(|body| with_checksum(&body)).collect()
    }
}

fn read_event(words: &[&str]) -> Option<Event> {
    let (kind, words) = words.split_first()?;
    let [step, server, node, mark] = numbers(words)?;
    let (server, mark) = (Identity(server), UnixTime::from_micros(mark));
    Some(Event { step, server, kind: Kind::from_name(kind)?, node, mark })
}

fn numbers<const N: usize>(words: &[&str]) -> Option<[i64; N]> {
    let numbers: Option<Vec<i64>> = words.iter().map(|word| word.parse().ok()).collect();
    numbers?.try_into().ok()
}

fn with_checksum(body: &str) -> String {
    format!("{body} {:016x}\n", xxh3_64(body.as_bytes()))
}
