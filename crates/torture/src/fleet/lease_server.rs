use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use anyhow::Result;
use testbed::{Cluster, Options};

/// A server that commits asynchronously, behind a link that stands in for a failover's new address.
pub(super) struct LeaseServer {
    pub(super) cluster: Cluster,
    link: PathBuf,
}

impl LeaseServer {
    pub(super) fn start(link: PathBuf) -> Result<Self> {
        let settings = "synchronous_commit = off\nwal_writer_delay = 10s".to_owned();
        let cluster = Cluster::new(&Options { settings, ..Options::default() })?;
        symlink(cluster.folder(), &link)?;
        Ok(Self { cluster, link })
    }

    pub(super) fn url(&self) -> String {
        format!("host={} user=postgres", self.link.display())
    }

    /// The writes of the first pause are lost, and during the second there is no server.
    pub(super) fn fail_over(&mut self, lag: impl FnOnce(), outage: impl FnOnce()) -> Result<()> {
        let standby = self.cluster.standby()?;
        standby.promote()?;
        lag();
        self.cluster.crash()?;
        outage();
        let next = self.link.with_extension("next");
        symlink(standby.folder(), &next)?;
        self.cluster = standby;
        Ok(fs::rename(next, &self.link)?)
    }
}
