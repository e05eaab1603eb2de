//! Shows that the tests can fail: each safeguard is removed in turn, in a copy of the workspace.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use testbed::output;

use crate::shell::{cargo, say, target_dir, workspace};

struct Mutant {
    fault: &'static str,
    file: &'static str,
    good: &'static str,
    bad: &'static str,
    /// A test program's flags, and the test in it that must notice.
    test: (&'static str, &'static str),
}

const MUTANTS: [Mutant; 10] = [
    Mutant {
        fault: "no WAL flush",
        file: "pg_ext/src/mint/mark.rs",
        good: "backend::flush_wal();",
        bad: "",
        test: (
            "--test server",
            "crashes::after_a_crash_with_the_clock_behind_ids_exceed_even_uncommitted_ones",
        ),
    },
    Mutant {
        fault: "no lift to the stored mark, in the extension",
        file: "pg_ext/src/mint/mark.rs",
        good: "ledger.floor = ledger.floor.max(self.highest_mark());",
        bad: "",
        test: (
            "--test server",
            "crashes::a_killed_backend_costs_no_layout_and_no_database_its_place",
        ),
    },
    Mutant {
        fault: "no lift to the stored mark, in core",
        file: "crates/core/src/mint/grants.rs",
        good: "self.enter_tick(cursor, layout.first_tick_from(start))?;",
        bad: "",
        test: ("--test library", "clocks::after_a_crash_with_the_clock_behind_ids_carry_on_upward"),
    },
    Mutant {
        fault: "no fork guard",
        file: "crates/core/src/fork.rs",
        good: "FORK_DEPTH.fetch_add(1, Relaxed);",
        bad: "",
        test: ("--test fork", "a_forked_child_never_overlaps_its_parent"),
    },
    Mutant {
        fault: "the hot path's limit off by one",
        file: "crates/core/src/mint/minter.rs",
        good: "if position < limit {",
        bad: "if position <= limit {",
        test: ("--lib", "mint::models::overshoot_races_with_a_renewal_that_leaves_a_gap"),
    },
    Mutant {
        fault: "the grant's limit off by one",
        file: "crates/core/src/mint/minter.rs",
        good: "grant_limit.min(lead_limit)",
        bad: "(grant_limit + 1).min(lead_limit)",
        test: ("--test simulation", "no_seed_breaks_a_promise"),
    },
    Mutant {
        fault: "no second reading of the base, in plain SQL",
        file: "crates/cli/sql/mint.sql",
        good: "base = pg_sequence_last_value(g.base) AND ",
        bad: "",
        test: ("--test editions", "races::a_call_that_the_base_overtakes_does_not_use_the_old_one"),
    },
    Mutant {
        fault: "no second reading of the base beyond the lead, in plain SQL",
        file: "crates/cli/sql/reserve.sql",
        good: "base = pg_sequence_last_value(g.base) AND ",
        bad: "",
        test: ("--test editions", "races::a_call_that_the_base_overtakes_does_not_use_the_old_one"),
    },
    Mutant {
        fault: "no lock to move the base, in plain SQL",
        file: "crates/cli/sql/reserve.sql",
        good: "LOCK snowflake_id_state.turn IN SHARE UPDATE EXCLUSIVE MODE;",
        bad: "",
        test: ("--test editions", "races::two_batches_that_start_together_do_not_overlap"),
    },
    Mutant {
        fault: "no new node for a copy, in plain SQL",
        file: "crates/cli/sql/generators.sql",
        good: "low_bits(node, 24) = avoided",
        bad: "low_bits(node, 24) < 0",
        test: (
            "--test editions",
            "nodes::a_promoted_standby_leaves_its_primarys_node_even_within_the_lead",
        ),
    },
];

pub(crate) fn run() -> Result<()> {
    let copy = target_dir().join("mutants");
    for file in output(Command::new("git").arg("ls-files").current_dir(workspace()))?.lines() {
        let (contents, path) = (fs::read(workspace().join(file))?, copy.join(file));
        // Rewriting an unchanged file would have it compiled again.
        if fs::read(&path).ok().as_ref() != Some(&contents) {
            fs::create_dir_all(path.parent().unwrap_or(&copy))?;
            fs::write(path, contents)?;
        }
    }
    for Mutant { fault, file, good, bad, test: (program, test) } in MUTANTS {
        say(format!("With {fault}"));
        let ends_with = |verdict: &str| -> Result<bool> {
            let mut command = cargo(&format!("xtask test -- {program} -- --exact {test}"));
            let printed =
                command.current_dir(&copy).env_remove("CARGO_TARGET_DIR").output()?.stdout;
            Ok(String::from_utf8_lossy(&printed).contains(&format!("test {test} ... {verdict}")))
        };
        ensure!(ends_with("ok")?, "{test} does not pass even without the fault");
        let source = fs::read_to_string(copy.join(file))?;
        ensure!(source.matches(good).count() == 1, "{file} must hold `{good}` once");
        fs::write(copy.join(file), source.replace(good, bad))?;
        let is_caught = ends_with("FAILED");
        fs::write(copy.join(file), source)?;
        ensure!(is_caught?, "{test} did not notice");
        println!("{fault}: caught by {test}");
    }
    Ok(())
}
