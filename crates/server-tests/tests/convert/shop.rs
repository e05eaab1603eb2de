use anyhow::Result;
use postgres::Client;
use postgres::error::SqlState;
use server_tests::assert_refused;
use testbed::{Cluster, Options, Sql, output};

/// A server whose database `shop` belongs to the ordinary role `owner`.
pub(crate) struct Shop {
    pub(crate) owner: Client,
    pub(crate) superuser: Client,
    pub(crate) cluster: Cluster,
    extension_schema: &'static str,
}

impl Shop {
    pub(crate) fn with(schema: &str) -> Result<Self> {
        Self::with_extension_in("public", schema)
    }

    pub(crate) fn with_extension_in(extension_schema: &'static str, schema: &str) -> Result<Self> {
        let cluster = Cluster::new(&Options { settings: "fsync = off".into(), fake_clock: false })?;
        cluster.connect()?.run("CREATE ROLE owner LOGIN")?;
        let superuser = create_shop(&cluster, extension_schema)?;
        let mut owner = cluster.connect_with("user=owner dbname=shop")?;
        owner.run(schema)?;
        Ok(Self { owner, superuser, cluster, extension_schema })
    }

    /// Converts, and checks the dry run before it and the second run after it.
    pub(crate) fn convert(&mut self, arguments: &str) -> Result<Vec<String>> {
        let before = self.dump("shop")?;
        let planned = self.steps(&format!("{arguments}, dry_run => true"))?;
        assert_eq!(self.dump("shop")?, before, "the dry run changed something");
        let steps = self.steps(arguments)?;
        assert_eq!(steps, planned);
        assert_eq!(self.steps(arguments)?, [""; 0], "the second run had steps");
        Ok(steps)
    }

    fn steps(&mut self, arguments: &str) -> Result<Vec<String>> {
        self.owner.column(&format!(
            "SELECT statement || CASE WHEN rewrites_table THEN ' (rewrites)' ELSE '' END
             FROM {}.snowflake_convert({arguments})",
            self.extension_schema
        ))
    }

    /// Asserts that a dry run and a real one are refused alike, and change nothing.
    #[track_caller]
    pub(crate) fn assert_obstacle(&mut self, arguments: &str, code: &SqlState, cause: &str) {
        let before = self.dump("shop").unwrap();
        for dry_run in [true, false] {
            let call = format!("SELECT snowflake_convert({arguments}, dry_run => {dry_run})");
            assert_refused(&mut self.owner, &call, code, cause);
        }
        assert_eq!(self.dump("shop").unwrap(), before);
    }

    /// Has the owner dump `shop` and restores it, then returns the owner's connection to the copy.
    pub(crate) fn restored(&self) -> Result<Client> {
        let mut dump = self.cluster.command("pg_dump");
        output(dump.args(["--username=owner", "--format=custom", "--file=dump", "shop"]))?;
        self.cluster.connect()?.run("CREATE DATABASE copy OWNER owner")?;
        let mut restore = self.cluster.command("pg_restore");
        output(restore.args(["--exit-on-error", "--dbname=copy", "dump"]))?;
        assert_eq!(self.dump("copy")?, self.dump("shop")?);
        self.cluster.connect_with("user=owner dbname=copy")
    }

    /// Definitions and rows, without the mark, which any minting moves.
    fn dump(&self, database: &str) -> Result<String> {
        let dump = output(self.cluster.command("pg_dump").arg(database))?;
        let varies = |line: &str| line.contains("restrict ") || line.contains("snowflake_id_state");
        Ok(dump.lines().filter(|line| !varies(line)).collect::<Vec<_>>().join("\n"))
    }
}

fn create_shop(cluster: &Cluster, extension_schema: &str) -> Result<Client> {
    cluster.connect()?.run("CREATE DATABASE shop OWNER owner")?;
    let mut superuser = cluster.connect_with("dbname=shop")?;
    superuser.run(&format!(
        "CREATE SCHEMA IF NOT EXISTS {extension_schema};
         GRANT USAGE ON SCHEMA {extension_schema} TO PUBLIC;
         CREATE EXTENSION snowflake_id SCHEMA {extension_schema}"
    ))?;
    Ok(superuser)
}

/// Asserts that `insert` gives its row an `id` that was minted just now.
#[track_caller]
pub(crate) fn assert_mints(client: &mut Client, insert: &str) {
    let is_recent = "snowflake_timestamp(id) BETWEEN now() - interval '1 s' AND now() + '1 min'";
    server_tests::assert_holds(client, &format!("{insert} RETURNING {is_recent}"));
}
