use std::error::Error as _;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use postgres::Client;
use postgres::config::{SslMode, TargetSessionAttrs};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

const NETWORK_TIMEOUT: Duration = Duration::from_secs(5);

/// Where the lease table is. `Debug` and errors never show the connection string.
#[derive(Clone, PartialEq, Eq)]
pub struct PostgresConfig {
    /// A `postgres://` URL or `key=value` string. It may list several hosts; the writable one is
    /// used. With `sslmode=prefer` (the default) or `require`, TLS checks certificate and host.
    pub url: String,
    /// The schema of the table. The default is `public`, whatever the `search_path`.
    pub schema: String,
    /// A PEM file of the authorities to trust, in place of the system's.
    pub root_cert: Option<PathBuf>,
}

impl<T: Into<String>> From<T> for PostgresConfig {
    fn from(url: T) -> Self {
        Self { url: url.into(), schema: "public".to_owned(), root_cert: None }
    }
}

impl fmt::Debug for PostgresConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresConfig")
            .field("schema", &self.schema)
            .field("root_cert", &self.root_cert)
            .finish_non_exhaustive()
    }
}

impl PostgresConfig {
    pub(crate) fn parse_url(&self) -> Result<postgres::Config> {
        // The parser's own message can quote part of a password.
        self.url.trim().parse().map_err(|_| {
            let reason = "expected postgres://user:password@host/database or key=value pairs, with \
                          sslmode disable, prefer or require; name a certificate with root_cert";
            Error::invalid("connection string", "(hidden)", reason)
        })
    }

    pub(super) fn connect(&self) -> Result<Client> {
        let mut config = self.parse_url()?;
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(NETWORK_TIMEOUT);
        }
        if config.get_tcp_user_timeout().is_none() {
            // Together these end a call to a server that has vanished without closing.
            config.tcp_user_timeout(NETWORK_TIMEOUT);
            config.keepalives_idle(NETWORK_TIMEOUT);
            config.keepalives_interval(Duration::from_secs(1));
        }
        let tls = self.tls(config.get_ssl_mode())?;
        config.connect(tls).map_err(|error| failure(&error))
    }

    fn tls(&self, mode: SslMode) -> Result<MakeRustlsConnect> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.root_cert {
            _ if mode == SslMode::Disable => Vec::new(),
            Some(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .map_err(|e| Error::Store(format!("cannot read {}: {e}", path.display())))?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        #[allow(deprecated, reason = "the post-quantum provider needs a far heavier C build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Store(format!("cannot set up TLS: {error}")))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(MakeRustlsConnect::new(config))
    }
}

pub(super) fn failure(error: &postgres::Error) -> Error {
    let cause = error.source().map(|cause| format!(": {cause}"));
    let mut message = format!("lease server: {error}{}", cause.unwrap_or_default());
    if message.contains("certificate") {
        message += " (name its authority with root_cert, or set sslmode=disable)";
    }
    Error::Store(message)
}
