use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::Result;
use postgres::{Client, NoTls};
use tempfile::TempDir;

use crate::{eventually, supervised, unprivileged, unprivileged_folder};

/// PgBouncer in transaction mode, with three connections that take turns.
pub struct Pooler {
    process: Child,
    folder: TempDir,
}

impl Pooler {
    /// Connects as `user` to the database `postgres` of the server whose socket is in `server`.
    pub fn start(server: &Path, user: &str) -> Result<Self> {
        let folder = unprivileged_folder()?;
        let settings = format!(
            "[databases]\npostgres = host={} user={user}\n[pgbouncer]\nunix_socket_dir = {}\n\
             listen_port = 5432\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n\
             server_round_robin = 1\nserver_login_retry = 0.1\n",
            server.display(),
            folder.path().display()
        );
        fs::write(folder.path().join("pooler.ini"), settings)?;
        let mut command = Command::new("pgbouncer");
        command.env("PATH", "/usr/sbin:/usr/bin").arg("pooler.ini").current_dir(&folder);
        let process = supervised(unprivileged(&mut command), libc::SIGKILL).stderr(Stdio::null());
        let pooler = Self { process: process.spawn()?, folder };
        eventually("PgBouncer answers", || Ok(Client::connect(&pooler.url(), NoTls).is_ok()))?;
        Ok(pooler)
    }

    pub fn url(&self) -> String {
        format!("host={} user=anyone dbname=postgres", self.folder.path().display())
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
