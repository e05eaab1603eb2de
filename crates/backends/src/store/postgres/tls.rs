//! libpq's TLS settings, as a rustls connector.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::certificate::Verifier;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// A file that is not named is looked for in `~/.postgresql`.
pub(super) struct Tls {
    pub(super) mode: Mode,
    pub(super) checks_host: bool,
    pub(super) trusts_system: bool,
    pub(super) authorities: Option<PathBuf>,
    pub(super) revocations: Option<PathBuf>,
    pub(super) certificate: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
}

impl Tls {
    /// Reads the files anew, so that a renewed certificate needs no restart.
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect> {
        #[allow(deprecated, reason = "the post-quantum provider needs a far heavier C build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let revocations = self.file(&self.revocations, "root.crl");
        let verifier = Verifier {
            authorities: self.authorities()?,
            revocations: revocations.as_deref().map(read_all).transpose()?.unwrap_or_default(),
            checks_host: self.checks_host,
            provider: Arc::clone(&provider),
        };
        let unusable = |error| Error::store("cannot set up TLS", error);
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.file(&self.certificate, "postgresql.crt") {
            Some(certificate) => {
                let key = self.file(&self.key, "postgresql.key").unwrap_or(certificate.clone());
                let key = PrivateKeyDer::from_pem_file(&key).map_err(|e| unreadable(&key, e))?;
                builder.with_client_auth_cert(read_all(&certificate)?, key).map_err(unusable)?
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    /// `None` if any certificate will do.
    fn authorities(&self) -> Result<Option<Vec<CertificateDer<'static>>>> {
        match (self.file(&self.authorities, "root.crt"), self.mode) {
            (Some(path), _) if !self.trusts_system => read_all(&path).map(Some),
            (_, Mode::VerifyFull) => Ok(Some(rustls_native_certs::load_native_certs().certs)),
            // Anybody can get some certificate from a public authority.
            (_, Mode::VerifyCa) => Err(Error::Store("sslmode=verify-ca needs sslrootcert".into())),
            _ => Ok(None),
        }
    }

    fn file(&self, named: &Option<PathBuf>, usual_name: &str) -> Option<PathBuf> {
        let usual = || Some(env::home_dir()?.join(".postgresql").join(usual_name));
        let file = named.clone().or_else(|| usual().filter(|path| path.exists()));
        file.filter(|_| self.mode != Mode::Disable)
    }
}

fn read_all<T: PemObject>(path: &Path) -> Result<Vec<T>> {
    let items = T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let items = items.and_then(|items| match items.is_empty() {
        true => Err(pem::Error::NoItemsFound),
        false => Ok(items),
    });
    items.map_err(|error| unreadable(path, error))
}

fn unreadable(path: &Path, error: pem::Error) -> Error {
    Error::store(format!("cannot read {}", path.display()), error)
}
