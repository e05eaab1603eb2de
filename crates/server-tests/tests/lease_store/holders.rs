//! Holders among themselves. `main.rs` runs these in each way of reaching the server.

use std::thread;

use anyhow::Result;
use snowflake_id_backends::{Clock, Rollback};
use testbed::{Sql, eventually};

use crate::support::*;

pub(crate) fn a_row_shows_its_holder(leases: &Leases) -> Result<()> {
    let _generator = leases.build(1)?;
    let held_by: String = leases.admin()?.value("SELECT held_by FROM snowflake_id_leases")?;
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname")?;
    assert_eq!(held_by, format!("{}, process {}", host.trim(), std::process::id()));
    Ok(())
}

pub(crate) fn of_two_copies_the_second_to_renew_takes_another_node(leases: &Leases) -> Result<()> {
    let (original, life) = leases.mortal(1..=4)?;
    let (node, snapshot) = (original.status().node, life.kill());
    leases.clock.advance(SECOND * 2);
    let copies = [snapshot.clone(), snapshot].map(|store| leases.builder(1..=4, store));
    let copies = copies.map(|builder| thread::spawn(|| builder.build()));
    let [first, second] = copies.map(|copy| copy.join().unwrap().unwrap());
    let nodes = [first.status().node, second.status().node];
    assert!(nodes.contains(&node) && nodes[0] != nodes[1], "{node} became {nodes:?}");
    assert_eq!([next_time(&first)?, next_time(&second)?], [leases.clock.now(); 2]);
    Ok(())
}

pub(crate) fn a_holder_that_lost_its_node_moves_to_a_free_one(leases: &Leases) -> Result<()> {
    let idle = leases.builder(1..=2, leases.store()).grant_length(SECOND).build()?;
    leases.admin()?.run("UPDATE snowflake_id_leases SET expires_at = now()")?;
    let successor = leases.build(1)?;
    let stale = idle.next_id()?;
    assert!(stale < successor.next_id()?, "the old grant is still the idle holder's alone");

    leases.clock.advance(SECOND * 2);
    let moved = idle.next_id()?;
    assert!(moved > stale);
    assert_eq!(idle.layout().node(moved)?, 2);
    Ok(())
}

pub(crate) fn grants_are_long_only_while_a_node_is_spare(leases: &Leases) -> Result<()> {
    let first = leases.builder(1..=2, leases.store()).grant_length(SECOND * 45).build()?;
    assert_eq!(first.status().grant_left, SECOND * 45);
    assert_eq!(leases.build(9)?.status().grant_left, SECOND);

    let second = leases.builder(1..=2, leases.store()).grant_length(SECOND * 45).build()?;
    assert_eq!(second.status().grant_left, SECOND);
    eventually("the first has a short grant", || Ok(first.status().grant_left == SECOND))?;
    drop(second);
    eventually("it has a long one again", || Ok(first.status().grant_left == SECOND * 45))
}

pub(crate) fn a_crashed_holders_node_rests_until_its_grant_has_ended(
    leases: &Leases,
) -> Result<()> {
    let (_crashed, life) = leases.mortal(1..=2)?;
    life.kill();
    let rests = "SELECT expires_at > now() + interval '4 s' FROM snowflake_id_leases";
    assert!(leases.admin()?.value::<bool>(rests)?);
    let replacement = leases.build(1..=2)?;
    assert_eq!((replacement.status().node, next_time(&replacement)?), (2, START));
    Ok(())
}

pub(crate) fn a_crashed_holder_of_a_full_range_is_replaced(leases: &Leases) -> Result<()> {
    let ((_crashed, life), _other) = (leases.mortal(1..=2)?, leases.build(1..=2)?);
    let mut admin = leases.admin()?;
    let are_short = "SELECT max(expires_at) <= now() + interval '3 s' FROM snowflake_id_leases";
    eventually("both leases are short", || admin.value(are_short))?;
    life.kill();
    admin.run(
        "UPDATE snowflake_id_leases SET expires_at = expires_at - interval '3 s' WHERE node = 1",
    )?;
    let replacement = leases.builder(1..=2, leases.store()).on_rollback(Rollback::Fail).build()?;
    assert_eq!(replacement.status().node, 1);
    assert!((START + SECOND..START + SECOND * 2).contains(&next_time(&replacement)?));
    Ok(())
}
