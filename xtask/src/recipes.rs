//! Runs each program in `docs/recipes` with its real client, in a database of its own.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use testbed::{Cluster, Options, Sql};

use crate::extension;
use crate::servers::Selection;
use crate::shell::{self, cargo, say, succeeds, target_dir, workspace};
use crate::system::{self, Need};

const PYTHON: Need = Need {
    what: "Python with venv",
    is_met: &|| succeeds("python3", &["-c", "import ensurepip"]),
    packages: ["python3-venv", "python3", "python"],
};

const NPM: Need = Need {
    what: "Node.js and npm",
    is_met: &|| succeeds("npm", &["--version"]),
    packages: ["npm"; 3],
};

pub(crate) fn run(selection: &Selection) -> Result<()> {
    let installations = selection.installations()?;
    system::require(&[PYTHON, NPM])?;
    install_python_clients()?;
    install_node_client()?;
    for installation in installations {
        let staged = extension::stage(&installation)?;
        let server = Cluster::of(staged.installation.clone(), &Options::default())?;
        for (name, mut recipe) in [
            ("django", python("django/recipe.py")),
            ("sqlalchemy", python("sqlalchemy/recipe.py")),
            ("node_postgres", node()),
            ("sqlx", sqlx()),
        ] {
            say(format!("Running the {name} recipe on PostgreSQL {}", installation.major));
            give_new_database(&mut recipe, &server, name)?;
            shell::run(&mut recipe)?;
        }
    }
    Ok(())
}

fn source(path: &str) -> PathBuf {
    workspace().join("docs/recipes").join(path)
}

fn installed(path: &str) -> PathBuf {
    target_dir().join("recipes").join(path)
}

fn install_python_clients() -> Result<()> {
    say("Installing the Python clients");
    shell::run(Command::new("python3").args(["-m", "venv"]).arg(installed("venv")))?;
    let mut pip = Command::new(installed("venv/bin/pip"));
    pip.args(["install", "--quiet", "--disable-pip-version-check", "--requirement"]);
    shell::run(pip.arg(source("requirements.txt")))
}

/// Node looks for packages beside the program, so the program is copied to where they go.
fn install_node_client() -> Result<()> {
    say("Installing node-postgres");
    let folder = installed("node-postgres");
    fs::create_dir_all(&folder)?;
    for file in ["package.json", "recipe.js"] {
        fs::copy(source("node-postgres").join(file), folder.join(file))?;
    }
    shell::run(Command::new("npm").args(["install", "--no-audit", "--no-fund"]).current_dir(folder))
}

fn python(program: &str) -> Command {
    let mut command = Command::new(installed("venv/bin/python"));
    // No bytecode among the sources, and no setting that would turn assertions off.
    command.args(["-B", "-E"]).arg(source(program));
    command
}

fn node() -> Command {
    let mut command = Command::new("node");
    command.arg(installed("node-postgres/recipe.js"));
    command
}

fn sqlx() -> Command {
    let mut command = cargo("run --quiet --manifest-path docs/recipes/sqlx/Cargo.toml");
    command.arg("--target-dir").arg(installed("sqlx"));
    command
}

/// The recipe connects as an ordinary role that owns the database, as an application would.
fn give_new_database(recipe: &mut Command, server: &Cluster, name: &str) -> Result<()> {
    let mut superuser = server.connect()?;
    superuser.run(&format!("CREATE ROLE {name} LOGIN"))?;
    superuser.run(&format!("CREATE DATABASE {name} OWNER {name}"))?;
    server.connect_with(&format!("dbname={name}"))?.run("CREATE EXTENSION snowflake_id")?;
    // The caller's PGHOSTADDR or PGSERVICE could lead to a real server.
    for (variable, _) in env::vars_os() {
        if variable.to_string_lossy().starts_with("PG") {
            recipe.env_remove(variable);
        }
    }
    recipe.env("PGHOST", server.folder()).env("PGUSER", name).env("PGDATABASE", name);
    Ok(())
}
