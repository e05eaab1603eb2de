use std::collections::HashSet;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use testbed::{Cluster, Copy, Options, Sql, output};

use crate::servers::Selection;
use crate::shell::say;
use crate::{extension, system};

const ROWS: usize = 1_000_000;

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

    say("Cloning it with pg_basebackup. Neither has any setting");
    let clone = Copy::BaseBackup.of(&mut server)?;
    fill([&server, &clone])?;
    drop(clone);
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

fn fill(servers: [&Cluster; 2]) -> Result<()> {
    say(format!("Inserting {ROWS} rows into each, at the same time"));
    let insert = format!("INSERT INTO orders (item) SELECT 'book' FROM generate_series(1, {ROWS})");
    let started = Instant::now();
    thread::scope(|scope| {
        let writers = servers.map(|server| scope.spawn(|| server.connect()?.run(&insert)));
        writers.into_iter().try_for_each(|writer| writer.join().expect("a writer panicked"))
    })?;
    say(format!("That took {:.1?}", started.elapsed()));
    let mut ids = HashSet::new();
    for (name, server) in ["server", "clone"].into_iter().zip(servers) {
        println!("the {name} chose node {}", node(server)?);
        ids.extend(server.connect()?.column::<i64>("SELECT id FROM orders")?);
    }
    println!("together they hold {} distinct IDs", ids.len());
    ensure!(ids.len() == 2 * ROWS, "some IDs are on both");
    Ok(())
}

fn node(server: &Cluster) -> Result<i64> {
    server.connect()?.value("SELECT node FROM snowflake_status WHERE layout = 'twitter'")
}

fn crash_and_set_clock_back(server: &mut Cluster) -> Result<()> {
    let (mut client, own_node) = (server.connect()?, node(server)?);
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
        &format!(
            "SELECT now(), snowflake_timestamp({after}), clock_gap, node\n  FROM snowflake_status WHERE layout = 'twitter'"
        ),
    )?;
    ensure!(after > before, "{after} is not above {before}");
    ensure!(node(server)? == own_node, "the restart changed the node");
    println!("last ID before the crash: {before}\nfirst ID after it:        {after}");
    say("IDs carried on upward, on the same node. Removing the server");
    Ok(())
}

fn show(server: &Cluster, statement: &str) -> Result<()> {
    let result = output(server.command("psql").args(["--no-psqlrc", "--command", statement]))?;
    println!("\n{statement};\n{result}\n");
    Ok(())
}
