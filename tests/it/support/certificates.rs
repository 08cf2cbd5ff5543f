//! Makes certificates for the tests, and the settings of TLS peers that use them.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig, crypto::CryptoProvider, server::WebPkiClientVerifier,
};
use rustls_pki_types::PrivateKeyDer;

use super::Desk;

pub struct Identity {
    certificate: rcgen::Certificate,
    params: CertificateParams,
    key: KeyPair,
}

#[allow(deprecated, reason = "it is the provider that olmcat has")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn params(host: &str) -> CertificateParams {
    let mut params = CertificateParams::new([host.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, host);
    params
}

impl Identity {
    /// Self-signed and marked as a CA, as `openssl req -x509` makes it.
    pub fn authority(host: &str) -> Self {
        Self::authority_until(host, 4000)
    }

    pub fn authority_until(host: &str, year: i32) -> Self {
        let (mut params, key) = (params(host), KeyPair::generate().unwrap());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        Self {
            certificate: params.self_signed(&key).unwrap(),
            params,
            key,
        }
    }

    pub fn issue(&self, host: &str) -> Self {
        let (params, key) = (params(host), KeyPair::generate().unwrap());
        let issuer = Issuer::from_params(&self.params, &self.key);
        Self {
            certificate: params.signed_by(&key, &issuer).unwrap(),
            params,
            key,
        }
    }

    pub fn write_certificate(&self, desk: &Desk, name: &str) {
        desk.write(name, self.certificate.pem());
    }

    pub fn write_key(&self, desk: &Desk, name: &str) {
        desk.write(name, self.key.serialize_pem());
    }

    fn as_roots(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.der().clone()).unwrap();
        roots
    }

    /// A server that shows this certificate. It may want one from each client, issued by `clients`.
    pub fn server(&self, clients: Option<&Self>) -> ServerConfig {
        let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |authority| {
            let roots = authority.as_roots().into();
            let builder = WebPkiClientVerifier::builder_with_provider(roots, provider());
            builder.build().unwrap()
        });
        let key = PrivateKeyDer::Pkcs8(self.key.serialize_der().into());
        ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![self.certificate.der().clone()], key)
            .unwrap()
    }

    /// A client that trusts only this authority.
    pub fn client(&self) -> ClientConfig {
        ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(self.as_roots())
            .with_no_client_auth()
    }
}
