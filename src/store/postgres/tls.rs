//! Reaching the server. Whenever TLS is used, the server's certificate is verified.

use std::{sync::Arc, time::Duration};

use rustls::{
    ClientConfig,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio_postgres::{Config, config::SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::{Host, Url};

use super::verifier::Verifier;
use crate::{
    store::{Result, StoreError},
    support::secret::Secret,
};

const PATIENCE: Duration = Duration::from_secs(5);

const DRIVER_OPTIONS: [&str; 14] = [
    "user",
    "password",
    "dbname",
    "options",
    "application_name",
    "sslnegotiation",
    "host",
    "hostaddr",
    "port",
    "connect_timeout",
    "tcp_user_timeout",
    "target_session_attrs",
    "channel_binding",
    "load_balance_hosts",
];

pub(super) struct PostgresServer {
    config: Config,
    tls: MakeRustlsConnect,
}

impl PostgresServer {
    pub fn parse(url: &Secret) -> Result<Self> {
        let unusable = |cause: String| StoreError::Unusable(url.hide_in(&cause));
        let mut url = Url::parse(url.expose()).map_err(|error| {
            unusable(format!("its URL is malformed ({error}); percent-encode the password"))
        })?;
        let mut mode = if is_local(&url) { SslMode::Disable } else { SslMode::Require };
        let (mut root_file, mut others, mut checks_name) = (None, Vec::new(), true);
        // The driver knows neither `sslrootcert` nor libpq's verifying modes.
        for pair in url.query().unwrap_or_default().split('&') {
            match url::form_urlencoded::parse(pair.as_bytes()).next() {
                Some((key, value)) if key == "sslrootcert" => root_file = Some(value.into_owned()),
                Some((key, value)) if key == "sslmode" => {
                    checks_name = !matches!(&*value, "verify-ca" | "require");
                    mode = match &*value {
                        "disable" => SslMode::Disable,
                        "allow" | "prefer" => SslMode::Prefer,
                        _ => SslMode::Require,
                    }
                }
                Some((key, value))
                    if matches!(&*key, "ssl" | "requiressl")
                        && matches!(&*value, "true" | "1" | "require") =>
                {
                    mode = SslMode::Require
                }
                Some((key, value)) if key == "target_session_attrs" && value == "primary" => {
                    others.push(format!("{key}=read-write"))
                }
                Some((key, _)) if DRIVER_OPTIONS.contains(&&*key) => others.push(pair.to_owned()),
                Some((key, value)) => check_harmless(&key, &value).map_err(unusable)?,
                None => {}
            }
        }
        url.set_query(Some(others.join("&")).filter(|query| !query.is_empty()).as_deref());
        let mut config: Config = url
            .as_str()
            .parse()
            .map_err(|error| unusable(format!("its URL: {}", crate::net::root_cause(&error))))?;
        config
            .ssl_mode(mode)
            .connect_timeout(PATIENCE)
            .application_name(super::upgrade::application_name());
        config
            .keepalives_idle(PATIENCE)
            .keepalives_interval(PATIENCE)
            .tcp_user_timeout(PATIENCE * 2);

        let root_file = root_file.filter(|file| file != "system");
        // Anyone can get a certificate for some name from one of the system's authorities.
        checks_name |= root_file.is_none();
        let roots = match root_file {
            Some(file) => CertificateDer::pem_file_iter(&file)
                .and_then(Iterator::collect)
                .map_err(|error| unusable(format!("sslrootcert {file}: {error}")))?,
            None if mode == SslMode::Disable => Vec::new(),
            None => rustls_native_certs::load_native_certs().certs,
        };
        let tls = ClientConfig::builder_with_provider(crate::net::crypto().into())
            .with_safe_default_protocol_versions()
            .map_err(|error| unusable(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(roots, checks_name)))
            .with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }

    pub fn connect(&self) -> Result<postgres::Client> {
        postgres::Config::from(self.config.clone())
            .notice_callback(drop)
            .connect(self.tls.clone())
            .map_err(explain)
    }

    /// The connection makes progress only while the calling runtime runs.
    pub async fn connect_async(&self) -> Result<tokio_postgres::Client> {
        let (client, connection) = self.config.connect(self.tls.clone()).await.map_err(explain)?;
        tokio::spawn(connection);
        Ok(client)
    }
}

/// Hosts and other tools add options of their own, which are passed over. Refused are those that
/// would put the tables elsewhere, or ask for security that the driver does not give.
fn check_harmless(key: &str, value: &str) -> Result<(), String> {
    match (key, value) {
        ("schema" | "currentSchema" | "search_path", schema) if schema != "public" => Err(format!(
            "its URL has `{key}`, which is not supported; write options=-csearch_path%3D{schema}"
        )),
        ("sslcert" | "sslkey" | "sslcrl" | "service" | "passfile" | "require_auth", _)
        | ("gssencmode", "require") => Err(format!(
            "its URL has `{key}`, which is not supported; take it out, and log in with a password"
        )),
        _ if ["sslm", "sslr"]
            .iter()
            .any(|start| key.to_lowercase().replace(['_', '-'], "").starts_with(start)) =>
        {
            Err(format!("its URL has `{key}`; did you mean sslmode or sslrootcert?"))
        }
        _ => {
            tracing::info!("the database's URL has the option `{key}`, which lullbot does not use");
            Ok(())
        }
    }
}

fn explain(error: postgres::Error) -> StoreError {
    match StoreError::from(error) {
        StoreError::Unreachable(cause)
            if cause.contains("CertVersion") || cause.contains("not valid for") =>
        {
            StoreError::Unusable(format!(
                "{cause}; issue the server's certificate with its host name as a subjectAltName. With \
                 sslrootcert=FILE, sslmode=verify-ca takes any name"
            ))
        }
        StoreError::Unreachable(cause) if cause.contains("TLS") => StoreError::Unusable(format!(
            "{cause}; name the server's authority with sslrootcert=FILE in the URL, or use \
             sslmode=disable on a network that you trust"
        )),
        StoreError::Unreachable(cause) if cause.contains("configuration") => {
            StoreError::Unusable(cause)
        }
        error => error,
    }
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        None => url.query_pairs().any(|(key, host)| key == "host" && host.starts_with('/')),
        Some(Host::Domain(name)) => {
            name == "localhost"
                || name.starts_with("%2F")
                || name.parse().is_ok_and(|ip: std::net::Ipv4Addr| ip.is_loopback())
        }
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn harmless_options_are_passed_over_and_others_are_named() {
        let parse = |query| {
            PostgresServer::parse(&Secret::exactly(format!("postgres://a@localhost/b?{query}")))
        };
        for query in [
            "supa=base-pooler.x",
            "schema=public&pgbouncer=true",
            "keepalives_count=5&target_session_attrs=primary",
        ] {
            assert!(parse(query).is_ok(), "{query}");
        }
        for (query, words) in [
            ("schema=shop", "search_path"),
            ("sslcert=a.pem", "sslcert"),
            ("sslMode=require", "sslmode"),
            ("port=x", "`port`"),
        ] {
            assert!(parse(query).is_err_and(|error| error.to_string().contains(words)), "{query}");
        }
    }
}
