use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use testbed::{Cluster, Options, Sql, output};

use crate::servers::Selection;
use crate::shell::say;
use crate::{extension, system};

const CONNECTIONS: i64 = 4;
const ROWS: i64 = 1_000_000;

pub(crate) fn run(selection: &Selection) -> Result<()> {
    let installation = selection.one()?;
    system::require(&[system::FAKETIME])?;
    let staged = extension::stage(&installation)?;
    say(format!("Starting a throw-away PostgreSQL {}", installation.major));
    let mut server = Cluster::of(staged.installation.clone(), &Options::default())?;
    show(&server, "CREATE EXTENSION snowflake_id")?;
    show(
        &server,
        "CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next(), item text)",
    )?;

    fill(&server)?;
    show(
        &server,
        "SELECT id, snowflake_timestamp(id), snowflake_node(id), snowflake_sequence(id)\n  \
         FROM orders ORDER BY id LIMIT 3",
    )?;

    say("A layout of your own");
    show(
        &server,
        "SELECT snowflake_create_layout('events',\n  \
         'timestamp:39,region:4,sequence:14,host:6', '2025-01-01', '10 ms')",
    )?;
    show(&server, "SELECT id, snowflake_decode(id, 'events') FROM snowflake_next('events') AS id")?;

    crash_and_set_clock_back(&mut server)
}

fn fill(server: &Cluster) -> Result<()> {
    say(format!("Inserting {ROWS} rows from {CONNECTIONS} connections at once"));
    let insert = format!(
        "INSERT INTO orders (item) SELECT 'book' FROM generate_series(1, {})",
        ROWS / CONNECTIONS
    );
    let started = Instant::now();
    thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| server.connect()?.run(&insert));
        let writers: Vec<_> = (0..CONNECTIONS).map(spawn).collect();
        writers.into_iter().try_for_each(|writer| writer.join().expect("a writer panicked"))
    })?;
    say(format!("That took {:.1?}", started.elapsed()));
    show(server, "SELECT count(*), count(DISTINCT id) AS distinct_ids FROM orders")
}

fn crash_and_set_clock_back(server: &mut Cluster) -> Result<()> {
    let mut client = server.connect()?;
    client.run("BEGIN")?;
    let before: i64 = client.value("INSERT INTO orders DEFAULT VALUES RETURNING id")?;
    say(format!("An uncommitted insert got {before}. Killing the server with SIGKILL"));
    server.crash()?;
    say("Restarting it with its clock an hour behind");
    server.fake_clock()?.set("-1h")?;
    server.start()?;
    let mut client = server.connect()?;
    let after: i64 = client.value("INSERT INTO orders DEFAULT VALUES RETURNING id")?;
    show(
        server,
        &format!("SELECT now(), snowflake_timestamp({after}), clock_gap FROM snowflake_status"),
    )?;
    ensure!(after > before, "{after} is not above {before}");
    println!("last ID before the crash: {before}\nfirst ID after it:        {after}");
    say("IDs carried on upward. Removing the server");
    Ok(())
}

fn show(server: &Cluster, statement: &str) -> Result<()> {
    let result = output(server.command("psql").args(["--no-psqlrc", "--command", statement]))?;
    println!("\n{statement};\n{result}\n");
    Ok(())
}
