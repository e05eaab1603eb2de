use std::fs;
use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use benches::{WIDE, Workload, durable, workloads};
use snowflake_id_backends::{Builder, CoarseClock, Generator, Prefetcher, VolatileStore};

use crate::report::{Table, latency_table};
use crate::samples::{Case, Samples, case, latencies, nanos_each, timed};

const SAMPLE_TIME: Duration = Duration::from_millis(40);
const BURST: u64 = 1 << 19;

pub(crate) fn run(samples: &mut Samples) -> Result<()> {
    samples.interleave(workloads().into_iter().map(calibrated).collect())?;
    samples.interleave(vec![
        case("prefetched burst", prefetched_burst),
        case("burst with the default lead", || burst(&durable("twitter", CoarseClock).generator)),
        case("burst with no lead", || burst(&Builder::new(0, VolatileStore::new()).build()?)),
    ])?;
    samples.interleave(vec![case("build, first ID and close", || {
        timed(1, || Ok(durable("twitter", CoarseClock).generator.next_id().map(drop)?))
    })])?;
    report(samples);
    sustained()?;
    steady_load()
}

fn calibrated(workload: Workload) -> Case<'static> {
    let trial = 1 << 20;
    let count = (SAMPLE_TIME.as_nanos() as f64 / nanos_each((workload.run)(trial), trial)) as u64;
    let count = count.next_multiple_of(2048);
    case(&workload.name.clone(), move || Ok(nanos_each((workload.run)(count), count)))
}

/// Ours read the coarse clock, which is the default, unless their name says otherwise.
fn report(samples: &Samples) {
    const EXACT: &str = "ferroid atomic, direct clock";
    const CACHED: &str = "ferroid atomic, cached clock";
    let on_one_and_two_threads = |title, rows: &[(&str, &str)]| {
        let table = Table::start(title, samples);
        for threads in ["", ", 2 threads"] {
            for (ours, peer) in rows {
                let [ours, peer, floor] =
                    [ours, peer, "bare fetch_add"].map(|name| format!("{name}{threads}"));
                table.row(&ours, &peer, &floor);
            }
        }
        table
    };
    let table = on_one_and_two_threads(
        "Rust: our default, a coarse clock, beside peers on an exact clock",
        &[("shared", "snowid"), ("shared", EXACT), ("shared", "uuid v7"), ("handle", EXACT)],
    );
    table.row("batch of 1024", "snowid batch of 1024", "");
    table.row("batch of 16", "snowid batch of 16", "");
    on_one_and_two_threads(
        "Rust: both on an exact clock",
        &[("shared, system clock", EXACT), ("shared, system clock", "snowid")],
    );
    on_one_and_two_threads(
        "Rust: both on a cached clock",
        &[("shared, cached clock", CACHED), ("handle, cached clock", "ferroid basic, a node each")],
    );

    let table = Table::start("Rust: other work, on the coarse clock", samples);
    for way in ["awaited", "non-blocking", "shared, node in the low bits"] {
        table.row(way, "shared", "");
    }
    table.row("prefetched burst", "burst with the default lead", "");
    table.row("prefetched burst", "burst with no lead", "");
    table.row("to text", "ferroid to text", "");
    table.row("from text", "ferroid from text", "");
    for alone in ["decode", "scramble", "build, first ID and close"] {
        table.row(alone, "", "");
    }
}

fn prefetched_burst() -> Result<f64> {
    let ours = durable("twitter", CoarseClock);
    let prefetcher = Prefetcher::new(&ours.generator, BURST as usize, Duration::from_secs(5))?;
    testbed::eventually("the ring is full", || Ok(prefetcher.saved() as u64 == BURST))?;
    timed(BURST, || {
        (0..BURST).try_for_each(|_| Ok(prefetcher.next_id().map(black_box).map(drop)?))
    })
}

fn burst(generator: &Generator) -> Result<f64> {
    timed(BURST, || {
        (0..BURST).try_for_each(|_| Ok(generator.next_id().map(black_box).map(drop)?))
    })
}

fn thread_cpu_time() -> Result<Duration> {
    let statistics = fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(Duration::from_nanos(statistics.split(' ').next().context("no CPU time")?.parse()?))
}

fn sustained() -> Result<()> {
    const COUNT: u64 = 16_000_000;
    let ours = durable("twitter", CoarseClock);
    // The lead is used up first, or it would count as capacity.
    while ours.generator.status().waits == 0 {
        ours.generator.next_id()?;
    }
    let (started, cpu_before) = (Instant::now(), thread_cpu_time()?);
    for _ in 0..COUNT {
        black_box(ours.generator.next_id()?);
    }
    let (elapsed, cpu) = (started.elapsed(), thread_cpu_time()? - cpu_before);
    let rate = COUNT as f64 / elapsed.as_secs_f64();
    let (share, busy) = (
        100.0 * rate / ours.generator.layout().ids_per_second(),
        100.0 * cpu.div_duration_f64(elapsed),
    );
    println!(
        "\nSustained on the default layout: {rate:.0} IDs a second, {share:.2}% of what it holds, on {busy:.0}% of \
         a core."
    );
    Ok(())
}

fn steady_load() -> Result<()> {
    let ours = durable(WIDE, CoarseClock);
    let mut mint = || Ok(ours.generator.next_id().map(black_box).map(drop)?);
    let times = latencies(Duration::from_micros(5), [&mut mint, &mut || Ok(())])?;
    latency_table(
        "Rust, single calls under steady load",
        ["next_id on the file store", "nothing (the timer)"],
        times,
    );
    Ok(())
}
