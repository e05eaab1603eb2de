use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use benches::WIDE;

use crate::report::Table;
use crate::samples::{Samples, case, timed};

const PRINTED: u64 = 20_000_000;
const READ: u64 = 2_000_000;

pub(crate) fn run(samples: &mut Samples, program: &Path) -> Result<()> {
    let folder = tempfile::tempdir_in(program.parent().unwrap_or(program))?;
    let ids = &folder.path().join("ids");
    let command = &|arguments: &str| {
        let mut command = Command::new(program);
        command
            .args(arguments.split(' '))
            .env("XDG_STATE_HOME", folder.path())
            .stdout(Stdio::null());
        command.env("SNOWFLAKE_ID_KEY", "07".repeat(16));
        command
    };
    finish(command(&format!("next -n {READ}")).stdout(File::create(ids)?))?;
    let export = &folder.path().join("export.csv");
    let row = |id| format!("\"Lee, Bo\",{id},2025-01-31 12:00:00,1300.25\r\n");
    let rows: String = fs::read_to_string(ids)?.lines().map(row).collect();
    fs::write(export, format!("customer,id,created_at,total\r\n{rows}"))?;
    let timed_case = |name: &str, arguments: String, count| {
        case(name, move || timed(count, || finish(command(&arguments).stdin(File::open(ids)?))))
    };
    samples.interleave(vec![
        timed_case("next, wide layout", format!("next -n {PRINTED} --layout {WIDE}"), PRINTED),
        timed_case(
            "next --text, wide layout",
            format!("next --text -n {PRINTED} --layout {WIDE}"),
            PRINTED,
        ),
        timed_case("decode to a table", "decode".into(), READ),
        timed_case("decode --json", "decode --json".into(), READ),
        case("decode --column, of four", || {
            timed(READ, || finish(command("decode --column id").arg(export)))
        }),
        timed_case("scramble lines", "scramble".into(), READ),
        timed_case("one run of next", "next".into(), 1),
        timed_case("one run of decode", "decode 1".into(), 1),
        timed_case("one run of --version", "--version".into(), 1),
    ])?;

    let table = Table::start("Command line, for each line or run", samples);
    for name in
        ["next, wide layout", "next --text, wide layout", "decode to a table", "decode --json"]
    {
        table.row(name, "", "");
    }
    table.row("decode --column, of four", "decode to a table", "");
    table.row("scramble lines", "", "");
    table.row("one run of next", "", "one run of --version");
    table.row("one run of decode", "", "one run of --version");

    let mut next =
        command(&format!("next -n 50000000 --layout {WIDE}")).stdout(Stdio::piped()).spawn()?;
    let mut decode = command(&format!("decode --layout {WIDE}"));
    let decode = decode.stdin(next.stdout.take().expect("piped")).spawn()?;
    let [next, decode] = peak_megabytes([next, decode])?;
    println!("\nPeak memory over 50 million lines: next {next:.1} MB, decode {decode:.1} MB.");
    Ok(())
}

fn finish(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(())
}

fn peak_megabytes(mut processes: [Child; 2]) -> Result<[f64; 2]> {
    let mut peaks = [f64::NAN; 2];
    while processes[1].try_wait()?.is_none() {
        for (process, peak) in processes.iter().zip(&mut peaks) {
            *peak = testbed::peak_memory(process.id()).map_or(*peak, |bytes| bytes as f64 / 1e6);
        }
        thread::sleep(Duration::from_millis(20));
    }
    for process in &mut processes {
        ensure!(process.wait()?.success(), "the pipeline failed");
    }
    Ok(peaks)
}
