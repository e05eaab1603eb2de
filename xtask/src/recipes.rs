//! Runs each program in `docs/recipes` with its real client, on both editions, in a database of
//! its own.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use clap::ValueEnum;
use testbed::{Cluster, Options, Sql, output};

use crate::extension;
use crate::servers::Selection;
use crate::shell::{self, cargo, say, succeeds, target_dir, workspace};
use crate::system::{self, Need};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Run only these
    recipes: Vec<Recipe>,
}

/// Named as its folder is.
#[derive(Clone, Copy, ValueEnum)]
enum Recipe {
    Django,
    Sqlalchemy,
    Alembic,
    NodePostgres,
    Drizzle,
    Prisma,
    Rails,
    Hibernate,
    Sqlx,
}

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

const ACTIVE_RECORD: Need = Need {
    what: "Ruby with Active Record and pg",
    is_met: &|| succeeds("ruby", &["-ractive_record", "-rpg", "-e", ""]),
    packages: [
        "ruby-activerecord ruby-pg",
        "rubygem-activerecord rubygem-pg",
        "ruby-rails ruby-pg",
    ],
};

const RUBOCOP: Need = Need {
    what: "RuboCop",
    is_met: &|| succeeds("rubocop", &["--version"]),
    packages: ["rubocop", "rubygem-rubocop", "rubocop"],
};

const JARS: &str = "hibernate-core hibernate-commons-annotations geronimo-jpa_2.0_spec geronimo-jta-1.2-spec \
                    antlr commons-collections3 dom4j javassist slf4j-api slf4j-nop postgresql";

const HIBERNATE: Need = Need {
    what: "a JDK, and Debian's Hibernate and PostgreSQL JDBC packages",
    is_met: &|| succeeds("javac", &["-version"]) && jars().all(|jar| jar.exists()),
    packages: [
        "default-jdk-headless libhibernate3-java libjavassist-java libpostgresql-jdbc-java",
        "java-devel",
        "jdk-openjdk",
    ],
};

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let recipes = match &arguments.recipes[..] {
        [] => Recipe::value_variants(),
        chosen => chosen,
    };
    let plain_sql = output(&mut cargo("run --quiet --package snowflake-id-cli -- sql"))?;
    for installation in arguments.selection.installations()? {
        let staged = extension::stage(&installation)?;
        let mut server = Cluster::of(staged.installation.clone(), &Options::default())?;
        // JDBC cannot use a socket file.
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        server.stop()?;
        server.listen_on_loopback(port)?;
        server.connect()?.run("CREATE ROLE app LOGIN")?;
        for recipe in recipes {
            let name = recipe.to_possible_value().expect("none is skipped").get_name().to_owned();
            for (edition, script) in [("extension", None), ("plain-SQL edition", Some(&*plain_sql))]
            {
                say(format!("Running {name} on the {edition}, PostgreSQL {}", installation.major));
                let mut program = prepare(*recipe, &name, script.is_some())?;
                create_database(&server, script)?;
                shell::run(aim(&mut program, port))?;
            }
        }
    }
    Ok(())
}

/// Installs the recipe's client, and returns the command that runs it.
fn prepare(recipe: Recipe, name: &str, is_plain_sql: bool) -> Result<Command> {
    let (source, installed) = (sources().join(name), installations().join(name));
    match recipe {
        Recipe::Django | Recipe::Sqlalchemy | Recipe::Alembic => python(&source),
        Recipe::NodePostgres | Recipe::Drizzle | Recipe::Prisma => {
            node(&source, &installed, is_plain_sql)
        }
        Recipe::Rails => {
            system::require(&[ACTIVE_RECORD, RUBOCOP])?;
            shell::run(
                Command::new("rubocop")
                    .args(["--lint", "--cache=false", "--format=quiet"])
                    .arg(&source),
            )?;
            let mut ruby = Command::new("ruby");
            ruby.arg(source.join("recipe.rb"));
            Ok(ruby)
        }
        Recipe::Hibernate => java(&source, &installed),
        Recipe::Sqlx => {
            let mut cargo = cargo("run --quiet --manifest-path docs/recipes/sqlx/Cargo.toml");
            cargo.arg("--target-dir").arg(installed);
            Ok(cargo)
        }
    }
}

fn sources() -> PathBuf {
    workspace().join("docs/recipes")
}

fn installations() -> PathBuf {
    target_dir().join("recipes")
}

fn python(source: &Path) -> Result<Command> {
    system::require(&[PYTHON])?;
    let venv = installations().join("venv");
    shell::run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
    let mut pip = Command::new(venv.join("bin/pip"));
    pip.args(["install", "--quiet", "--disable-pip-version-check", "--requirement"]);
    shell::run(pip.arg(sources().join("requirements.txt")))?;
    let mut python = Command::new(venv.join("bin/python"));
    // No bytecode among the sources, and no setting that would turn assertions off.
    python.args(["-B", "-E"]).arg(source.join("recipe.py"));
    Ok(python)
}

/// Node looks for packages beside the program, so the program is copied to where they go.
fn node(source: &Path, installed: &Path, is_plain_sql: bool) -> Result<Command> {
    system::require(&[NPM])?;
    fs::create_dir_all(installed)?;
    for entry in source.read_dir()? {
        let (mut text, name) =
            entry.and_then(|entry| Ok((fs::read_to_string(entry.path())?, entry.file_name())))?;
        if is_plain_sql {
            // As docs/clients.md tells that edition's users to write it.
            text = text.replace("'js53'::snowflake_layout", "('js53'::text)::snowflake_layout");
        }
        fs::write(installed.join(name), text)?;
    }
    let flags = ["install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"];
    shell::run(Command::new("npm").args(flags).current_dir(installed))?;
    let mut node = Command::new("node");
    node.arg("recipe.js").current_dir(installed);
    Ok(node)
}

fn jars() -> impl Iterator<Item = PathBuf> {
    JARS.split_whitespace().map(|name| format!("/usr/share/java/{name}.jar").into())
}

fn java(source: &Path, installed: &Path) -> Result<Command> {
    system::require(&[HIBERNATE])?;
    let class_path = env::join_paths(jars().chain([installed.to_owned()]))?;
    let mut javac = Command::new("javac");
    javac.env("CLASSPATH", &class_path).args(["-Xlint:all,-path", "-Werror", "-d"]);
    shell::run(javac.arg(installed).arg(source.join("Recipe.java")))?;
    let mut java = Command::new("java");
    java.env("CLASSPATH", class_path).arg("Recipe");
    Ok(java)
}

/// The recipe connects as an ordinary role that owns the database, as an application would.
fn create_database(server: &Cluster, plain_sql: Option<&str>) -> Result<()> {
    let mut superuser = server.connect()?;
    superuser.run("DROP DATABASE IF EXISTS app (FORCE)")?;
    superuser.run("CREATE DATABASE app OWNER app")?;
    match plain_sql {
        Some(script) => Ok(server.connect_with("dbname=app user=app")?.batch_execute(script)?),
        None => server.connect_with("dbname=app")?.run("CREATE EXTENSION snowflake_id"),
    }
}

fn aim(program: &mut Command, port: u16) -> &mut Command {
    // The caller's PGHOSTADDR, PGSERVICE or DATABASE_URL could lead to a real server.
    for (variable, _) in env::vars_os() {
        if variable.to_string_lossy().starts_with("PG") || variable == "DATABASE_URL" {
            program.env_remove(variable);
        }
    }
    program.env("PGHOST", "127.0.0.1").env("PGPORT", port.to_string());
    program.env("PGUSER", "app").env("PGDATABASE", "app")
}
