//! The Rust workloads, ours and the peers', for both criterion and the `compare` program.
//!
//! Minting is timed on 22 sequence bits, so that the cost of a call shows and not the layout's
//! rate. snowid allows 16 at most, but never waits for the clock. Ours mint on the file store.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use ferroid::base32::Base32Ext;
use ferroid::generator::{AtomicSnowflakeGenerator, BasicSnowflakeGenerator};
use ferroid::time as ferroid_time;
use snowflake_id_backends::{
    Builder, CachedClock, Clock, CoarseClock, FileStore, Generator, Id, Layout, Scrambler,
    SystemClock,
};
use snowid::{SnowID, SnowIDConfig};
use tempfile::TempDir;

pub const WIDE: &str = "timestamp:41,sequence:22;epoch=2020-01-01";
const WIDE_WITH_LOW_NODE: &str = "timestamp:38,sequence:22,host:3;epoch=2020-01-01;tick=4ms";

ferroid::define_snowflake_id!(FerroidId, u64, reserved: 1, timestamp: 41, machine_id: 0, sequence: 22);

pub struct Workload {
    pub name: String,
    /// The wall time in which this many IDs are dealt with, over all threads.
    pub run: Box<dyn Fn(u64) -> Duration>,
}

/// A generator with the folder that it stores its mark in.
pub struct Durable {
    pub generator: Generator,
    _folder: TempDir,
}

pub fn durable(layout: &str, clock: impl Clock + 'static) -> Durable {
    // Beside the build, because the temporary folder may be in memory.
    let folder = tempfile::tempdir_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
    let builder = Builder::new(0, FileStore::new(folder.path())).layout(layout.parse().unwrap());
    Durable { generator: builder.clock(clock).build().unwrap(), _folder: folder }
}

/// Gives each of `threads` threads a share of the count, and times from first start to last end.
fn workload(name: &str, threads: u64, share: impl Fn(u64) + Sync + 'static) -> Workload {
    let run = move |count: u64| {
        let barrier = Barrier::new(threads as usize);
        let timed_share = || {
            barrier.wait();
            let started = Instant::now();
            share(count / threads);
            (started, Instant::now())
        };
        let spans: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = (0..threads).map(|_| scope.spawn(timed_share)).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        let started = spans.iter().map(|span| span.0).min().unwrap();
        spans.iter().map(|span| span.1).max().unwrap() - started
    };
    let name = if threads == 1 { name.to_owned() } else { format!("{name}, {threads} threads") };
    Workload { name, run: Box::new(run) }
}

#[inline(always)]
fn repeat<T>(count: u64, mut call: impl FnMut() -> T) {
    for _ in 0..count {
        black_box(call());
    }
}

fn snowid() -> SnowID {
    SnowID::with_config(0, SnowIDConfig::builder().node_bits(6).unwrap().build()).unwrap()
}

fn shared(name: &str, threads: u64, ours: Durable) -> Workload {
    workload(name, threads, move |count| {
        let ours = &ours;
        repeat(count, || ours.generator.next_id().unwrap());
    })
}

fn handle(name: &str, threads: u64, ours: Durable) -> Workload {
    workload(name, threads, move |count| {
        let ours = &ours;
        let mut local = ours.generator.local();
        repeat(count, || local.next_id().unwrap());
    })
}

fn batch(name: &str, size: usize, ours: Durable) -> Workload {
    workload(name, 1, move |count| {
        let (ours, mut ids) = (&ours, vec![Id::default(); size]);
        repeat(count / size as u64, || ours.generator.fill(black_box(&mut ids)).unwrap());
    })
}

fn single_ids(threads: u64) -> Vec<Workload> {
    let counter = Arc::new(CachePadded::new(AtomicU64::new(0)));
    let epoch = ferroid_time::TWITTER_EPOCH;
    let (direct, cached) = (
        ferroid_time::DirectClock::<1>::with_epoch(epoch),
        ferroid_time::CachedClock::<1>::with_epoch(epoch),
    );
    let ferroid_direct = AtomicSnowflakeGenerator::<FerroidId, _>::new(0, direct);
    let ferroid_cached = AtomicSnowflakeGenerator::<FerroidId, _>::new(0, cached.clone());
    let (snowid, polled, awaited) =
        (snowid(), durable(WIDE, CoarseClock), durable(WIDE, CoarseClock));
    vec![
        workload("bare fetch_add", threads, move |count| {
            repeat(count, || counter.fetch_add(1, Relaxed))
        }),
        shared("shared", threads, durable(WIDE, CoarseClock)),
        shared("shared, node in the low bits", threads, durable(WIDE_WITH_LOW_NODE, CoarseClock)),
        shared("shared, system clock", threads, durable(WIDE, SystemClock)),
        shared("shared, cached clock", threads, durable(WIDE, CachedClock)),
        workload("non-blocking", threads, move |count| {
            let polled = &polled;
            repeat(count, || polled.generator.try_next_id().unwrap());
        }),
        workload("awaited", threads, move |count| {
            let awaited = &awaited;
            futures_lite::future::block_on(async {
                for _ in 0..count {
                    black_box(awaited.generator.next_id_async().await.unwrap());
                }
            });
        }),
        handle("handle", threads, durable(WIDE, CoarseClock)),
        handle("handle, cached clock", threads, durable(WIDE, CachedClock)),
        workload("ferroid atomic, direct clock", threads, move |count| {
            repeat(count, || ferroid_direct.next_id(|_| spin_loop()));
        }),
        workload("ferroid atomic, cached clock", threads, move |count| {
            repeat(count, || ferroid_cached.next_id(|_| spin_loop()));
        }),
        workload("ferroid basic, a node each", threads, move |count| {
            let generator = BasicSnowflakeGenerator::<FerroidId, _>::new(0, cached.clone());
            repeat(count, || generator.next_id(|_| spin_loop()));
        }),
        workload("snowid", threads, move |count| repeat(count, || snowid.generate())),
        workload("uuid v7", threads, |count| repeat(count, uuid::Uuid::now_v7)),
    ]
}

fn batches(size: usize) -> [Workload; 2] {
    let snowid = snowid();
    [
        batch(&format!("batch of {size}"), size, durable(WIDE, CoarseClock)),
        workload(&format!("snowid batch of {size}"), 1, move |count| {
            let mut ids = vec![0; size];
            repeat(count / size as u64, || snowid.generate_batch(black_box(&mut ids)));
        }),
    ]
}

/// Runs `call` over a fixed, scattered set of inputs.
fn over<T: Sync + 'static, R>(
    name: &str,
    make: fn(Id) -> T,
    call: impl Fn(&T) -> R + Sync + 'static,
) -> Workload {
    let scattered = |n: u64| Id::try_from(n.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 1).unwrap();
    let inputs: Vec<_> = (0..1024).map(scattered).map(make).collect();
    workload(name, 1, move |count| {
        for index in 0..count as usize {
            black_box(call(black_box(&inputs[index % 1024])));
        }
    })
}

fn conversions() -> Vec<Workload> {
    let text = |id: Id| id.to_text().to_string();
    let scrambler = Scrambler::new(&[7; 16], &Layout::TWITTER).unwrap();
    let layout = Layout::TWITTER;
    vec![
        over("to text", |id| id, |id| id.to_text()),
        over("ferroid to text", |id| FerroidId::from_raw(id.as_u64()), |id| id.encode()),
        over("from text", text, |text| Id::from_text(text).unwrap()),
        over("ferroid from text", text, |text| FerroidId::decode(text).unwrap()),
        over(
            "decode",
            |id| id,
            move |id| {
                (
                    layout.timestamp(*id).unwrap(),
                    layout.node(*id).unwrap(),
                    layout.sequence(*id).unwrap(),
                )
            },
        ),
        over("scramble", |id| id, move |id| scrambler.scramble(*id).unwrap()),
    ]
}

pub fn workloads() -> Vec<Workload> {
    let singles = [1, 2].into_iter().flat_map(single_ids);
    singles.chain([16, 1024].into_iter().flat_map(batches)).chain(conversions()).collect()
}
