//! Takes the two kinds of certificate that psql does and browsers do not: one for another name under
//! the owner's own authority, and a self-signed one that the owner has named as the root.

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

#[derive(Debug)]
pub struct Verifier {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(certificates: Vec<CertificateDer<'static>>, checks_name: bool) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        let algorithms = crate::net::crypto().signature_verification_algorithms;
        Self { certificates, roots, checks_name, algorithms }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(own)?;
        // The handshake's signature shows that the server has this very certificate's key.
        let is_root = self.certificates.iter().any(|root| root == own);
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.roots,
            chain,
            now,
            self.algorithms.all,
        ) {
            // It calls itself an authority, which is found only after its dates have passed muster.
            Err(Error::InvalidCertificate(CertificateError::Other(_))) if is_root => {}
            verdict => verdict?,
        }
        match verify_server_name(&parsed, name) {
            _ if !self.checks_name => {}
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented,
                ..
            })) if is_root && presented.is_empty() => {}
            verdict => verdict?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, own, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, own, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rustls::pki_types::pem::PemObject;

    use super::*;

    #[test]
    fn only_the_owners_root_is_trusted_and_the_name_counts_if_asked() {
        let read = |name| {
            let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tls");
            CertificateDer::from_pem_file(format!("{folder}/{name}.pem")).unwrap()
        };
        let in_2100 = UnixTime::since_unix_epoch(crate::support::time::DAY * 365 * 130);
        for (root, shown, host, checks_name, is_taken) in [
            ("authority", "server", "db.example.org", true, true),
            ("authority", "server", "other.example.org", true, false),
            ("authority", "server", "other.example.org", false, true),
            ("self-signed", "self-signed", "db.example.org", true, true),
            ("self-signed", "server", "db.example.org", false, false),
            ("authority", "self-signed", "db.example.org", false, false),
        ] {
            let verifier = Verifier::new(vec![read(root)], checks_name);
            let verdict = verifier.verify_server_cert(
                &read(shown),
                &[],
                &host.try_into().unwrap(),
                &[],
                in_2100,
            );
            assert_eq!(verdict.is_ok(), is_taken, "{shown} under {root} for {host}");
            let expired = UnixTime::since_unix_epoch(crate::support::time::DAY * 365 * 200);
            assert!(
                verifier
                    .verify_server_cert(&read(shown), &[], &host.try_into().unwrap(), &[], expired)
                    .is_err()
            );
        }
    }
}
