//! Reaching the server. Whenever TLS is used, the server's certificate and name are verified.

use std::time::Duration;

use postgres::{Client, Config, config::SslMode};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::{Host, Url};

use crate::{
    secret::Secret,
    store::{Result, StoreError},
};

const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Server {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Server {
    pub fn parse(url: &Secret) -> Result<Self> {
        let unusable = |cause: String| StoreError::Unusable(url.hide_in(&cause));
        let mut url = Url::parse(url.expose()).map_err(|error| {
            unusable(format!("its URL is malformed ({error}); percent-encode the password"))
        })?;
        let mut mode = if is_local(&url) { SslMode::Disable } else { SslMode::Require };
        let (mut root_file, mut others) = (None, Vec::new());
        // The driver knows neither `sslrootcert` nor libpq's verifying modes.
        for pair in url.query().unwrap_or_default().split('&') {
            match url::form_urlencoded::parse(pair.as_bytes()).next() {
                Some((key, value)) if key == "sslrootcert" => root_file = Some(value.into_owned()),
                Some((key, value)) if key == "sslmode" => {
                    mode = match &*value {
                        "disable" => SslMode::Disable,
                        "allow" | "prefer" => SslMode::Prefer,
                        _ => SslMode::Require,
                    }
                }
                Some(_) => others.push(pair.to_owned()),
                None => {}
            }
        }
        url.set_query(Some(others.join("&")).filter(|query| !query.is_empty()).as_deref());
        let mut config: Config =
            url.as_str().parse().map_err(|error| unusable(format!("its URL: {error:?}")))?;
        config
            .ssl_mode(mode)
            .connect_timeout(PATIENCE)
            .application_name(&super::upgrade::application_name());
        config
            .keepalives_idle(PATIENCE)
            .keepalives_interval(PATIENCE)
            .tcp_user_timeout(PATIENCE * 2);
        config.notice_callback(drop);

        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match root_file.filter(|file| file != "system") {
            Some(file) => CertificateDer::pem_file_iter(&file)
                .and_then(Iterator::collect)
                .map_err(|error| unusable(format!("sslrootcert {file}: {error}")))?,
            None if mode == SslMode::Disable => Vec::new(),
            None => rustls_native_certs::load_native_certs().certs,
        });
        let tls = ClientConfig::builder_with_provider(crate::net::crypto().into())
            .with_safe_default_protocol_versions()
            .map_err(|error| unusable(error.to_string()))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }

    pub fn connect(&self) -> Result<Client> {
        self.config.connect(self.tls.clone()).map_err(|error| match StoreError::from(error) {
            StoreError::Unreachable(cause) if cause.contains("TLS") => {
                StoreError::Unusable(format!(
                    "{cause}; name the server's authority with sslrootcert=FILE in the URL, or use \
                     sslmode=disable on a network that you trust"
                ))
            }
            StoreError::Unreachable(cause) if cause.contains("configuration") => {
                StoreError::Unusable(cause)
            }
            error => error,
        })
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
