//! Connection strings. tokio-postgres reads most of one; the keys that it lacks are taken out first.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use tokio_postgres::config::{ChannelBinding, Config};

use super::config::PostgresConfig;
use super::tls::{Mode, Tls};
use crate::{Error, Result};

/// Each but the last falls back on libpq's variable for it.
const OWN_KEYS: [&str; 7] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "sslcrl",
    "channel_binding",
    // Whatever it says, leases need the writable server.
    "target_session_attrs",
];

pub(crate) struct Target {
    pub(super) driver: Config,
    pub(super) tls: Tls,
}

impl PostgresConfig {
    pub(crate) fn parse_url(&self) -> Result<Target> {
        let url = self.url.trim();
        let is_url = ["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme));
        let mut own = BTreeMap::new();
        let mut take = |key: &str, value: String| {
            let own_key = OWN_KEYS.iter().find(|own_key| **own_key == key);
            own_key.map(|key| own.insert(*key, value)).is_some()
        };
        let rest = if is_url { sift_url(url, &mut take) } else { sift_pairs(url, &mut take) };
        // The parser's own message can quote part of a password.
        let mut driver: Config = rest.and_then(|rest| rest.parse().ok()).ok_or_else(|| {
            refusal("expected postgres://user:password@host/database or key=value pairs, with no unknown key")
        })?;
        let setting = |key: &str| {
            let variable = || env::var(format!("PG{}", key.replace('_', "").to_uppercase())).ok();
            own.get(key).cloned().or_else(variable).filter(|value| !value.is_empty())
        };
        let word = |key| setting(key).map(|value| value.trim().to_ascii_lowercase());
        driver.channel_binding(match word("channel_binding").as_deref() {
            Some("disable") => ChannelBinding::Disable,
            Some("prefer") | None => ChannelBinding::Prefer,
            Some("require") => ChannelBinding::Require,
            _ => return Err(refusal("channel_binding must be disable, prefer or require")),
        });
        let path = |key| setting(key).map(PathBuf::from);
        let authorities = self.root_cert.clone().or_else(|| path("sslrootcert"));
        let trusts_system = authorities.as_ref().is_some_and(|path| path.as_os_str() == "system");
        let mode = match word("sslmode").as_deref() {
            Some("verify-full") => Mode::VerifyFull,
            None if trusts_system => Mode::VerifyFull,
            _ if trusts_system => {
                return Err(refusal("sslrootcert=system needs sslmode=verify-full"));
            }
            Some("verify-ca") => Mode::VerifyCa,
            Some("require") => Mode::Require,
            Some("prefer" | "allow") | None => Mode::Prefer,
            Some("disable") => Mode::Disable,
            _ => {
                return Err(refusal(
                    "sslmode, or PGSSLMODE, must be disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        let tls = Tls {
            mode,
            checks_host: mode == Mode::VerifyFull
                || self.root_cert.is_some() && mode != Mode::VerifyCa,
            trusts_system,
            authorities,
            revocations: path("sslcrl"),
            certificate: path("sslcert"),
            key: path("sslkey"),
        };
        Ok(Target { driver, tls })
    }
}

pub(super) fn refusal(reason: &str) -> Error {
    Error::invalid("connection string", "(hidden)", reason)
}

/// The URL without the parameters that `take` accepts.
fn sift_url(url: &str, take: &mut dyn FnMut(&str, String) -> bool) -> Option<String> {
    // A password may hold a question mark.
    let host = url.find('@').unwrap_or(0);
    let Some(query) = url[host..].find('?') else { return Some(url.to_owned()) };
    let (base, query) = url.split_at(host + query + 1);
    let decode = |text| percent_decode_str(text).decode_utf8().ok();
    let mut rest = Vec::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (key, value) = parameter.split_once('=')?;
        if !take(&decode(key)?, decode(value)?.into_owned()) {
            rest.push(parameter);
        }
    }
    Some(base.to_owned() + &rest.join("&"))
}

/// The `key=value` pairs that `take` does not accept.
fn sift_pairs(mut text: &str, take: &mut dyn FnMut(&str, String) -> bool) -> Option<String> {
    let mut rest = Vec::new();
    while !text.is_empty() {
        let (key, after_key) = text.split_once('=')?;
        let (value, after) = read_value(after_key.trim_start())?;
        if !take(key.trim_end(), value) {
            rest.push(&text[..text.len() - after.len()]);
        }
        text = after.trim_start();
    }
    Some(rest.join(" "))
}

/// A value, bare or in single quotes, and the text after it. A backslash escapes what follows.
fn read_value(text: &str) -> Option<(String, &str)> {
    let quoted = text.strip_prefix('\'');
    let (mut characters, mut value) = (quoted.unwrap_or(text).chars(), String::new());
    loop {
        match (characters.next(), quoted) {
            (None, Some(_)) => return None,
            (None, None) | (Some('\''), Some(_)) => break,
            (Some(space), None) if space.is_whitespace() => break,
            (Some('\\'), _) => value.extend(characters.next()),
            (Some(character), _) => value.push(character),
        }
    }
    Some((value, characters.as_str()))
}
