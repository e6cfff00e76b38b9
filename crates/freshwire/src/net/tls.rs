//! TLS 1.3: proving who the listener is, by a pinned key or by a certificate authority.

use std::fmt;
use std::sync::Arc;

use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use ring::{digest, hkdf};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{cipher_suite, kx_group};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};
use thiserror::Error;

use super::settings;
use crate::fork::PerProcess;
use crate::identity::random;
use crate::ticket::Pin;

pub(super) const ALPN: &[u8] = b"freshwire";
/// What precedes the 32-byte seed in an Ed25519 key's PKCS #8 form (RFC 8410).
const ED25519_PKCS8_PREFIX: &[u8] =
    b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

static PROVIDER: PerProcess<Arc<CryptoProvider>> = PerProcess::new(|| {
    let cipher_suites = vec![
        cipher_suite::TLS13_AES_128_GCM_SHA256,
        cipher_suite::TLS13_CHACHA20_POLY1305_SHA256,
        cipher_suite::TLS13_AES_256_GCM_SHA384,
    ];
    #[allow(deprecated, reason = "only for its lack of post-quantum key exchange")]
    let ring = rustls::crypto::ring::default_provider();
    // It matches the strength of the first cipher and of our keys. With P-384 beside it, in any
    // order, a rustls server would have the client start again with that, at several times the cost.
    let kx_groups = vec![kx_group::X25519];
    Arc::new(CryptoProvider { cipher_suites, kx_groups, ..ring })
});

/// A certificate or key that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[error("cannot use {what}: {cause}; {advice}")]
pub struct CertificateError {
    what: &'static str,
    cause: String,
    advice: &'static str,
}

impl CertificateError {
    fn of<E: fmt::Display>(what: &'static str, advice: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self { what, cause: cause.to_string(), advice }
    }
}

/// A listener's certificate from an authority, with its private key.
///
/// The ticket of a listener that has one holds no pin, so it outlives the certificate's renewal.
/// Clients check the ticket's host against their [`Authorities`].
#[derive(Clone)]
pub struct Certificate(Arc<CertifiedKey>);

impl Certificate {
    /// Reads a chain, the listener's own certificate first, and its unencrypted private key.
    ///
    /// # Errors
    /// If either is not PEM, or the key is not the certificate's.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, CertificateError> {
        let chain = read_certificates(chain)?;
        // The parser's own message may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(without_bom(key))
            .map_err(|_| "there is none in PEM form")
            .map_err(CertificateError::of("the private key", "give it unencrypted, as PEM"))?;
        let advice = "give the key that the first certificate was issued for";
        let certified = CertifiedKey::from_der(chain, key, &PROVIDER)
            .map_err(CertificateError::of("the certificate with this key", advice))?;
        Ok(Self(Arc::new(certified)))
    }

    /// Only its key counts, so its name and dates are arbitrary.
    pub(super) fn self_signed(seed: &[u8; 32]) -> Self {
        const VALID: &str = "any 32 bytes are an Ed25519 key";
        let der = PrivatePkcs8KeyDer::from([ED25519_PKCS8_PREFIX, seed].concat());
        let key = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&der, &rcgen::PKCS_ED25519);
        let signed = rcgen::CertificateParams::default().self_signed(&key.expect(VALID));
        let chain = vec![signed.expect(VALID).into()];
        Self(Arc::new(CertifiedKey::from_der(chain, der.into(), &PROVIDER).expect(VALID)))
    }

    pub(super) fn pin(&self) -> Option<Pin> {
        pin_of(self.0.cert.first()?).ok()
    }

    pub(super) fn server_config(&self) -> quinn_proto::ServerConfig {
        let mut tls = rustls::ServerConfig::builder_with_provider(Arc::clone(&PROVIDER))
            .with_protocol_versions(&[&rustls::version::TLS13])
            .expect("the provider has TLS 1.3")
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(Arc::clone(&self.0))));
        tls.alpn_protocols = vec![ALPN.to_vec()];
        tls.send_tls13_tickets = 0;
        let tls = QuicServerConfig::try_from(tls).expect("the provider has QUIC's first cipher");
        // quinn's own key would come from a generator that a fork copies.
        let token_key = hkdf::Salt::new(hkdf::HKDF_SHA256, &[]).extract(&random::<64>());
        let mut config = quinn_proto::ServerConfig::new(Arc::new(tls), Arc::new(token_key));
        config.transport_config(settings::transport()).time_source(Arc::new(settings::SteadyClock));
        config
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate").finish_non_exhaustive()
    }
}

/// The certificate authorities that a client trusts, for tickets that hold no pin.
#[derive(Clone, Debug)]
pub struct Authorities(Arc<WebPkiServerVerifier>);

impl Authorities {
    /// Reads one or more certificates: your own authority's, or the system's bundle.
    ///
    /// # Errors
    /// If `pem` holds no usable certificate.
    pub fn from_pem(pem: &[u8]) -> Result<Self, CertificateError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(read_certificates(pem)?);
        WebPkiServerVerifier::builder_with_provider(Arc::new(roots), Arc::clone(&PROVIDER))
            .build()
            .map(Self)
            .map_err(CertificateError::of("the authorities", "give their X.509 certificates"))
    }
}

/// Trusts the key that `pin` names, or else `authorities`. `None` if there is neither.
pub(super) fn client_config(
    pin: Option<&Pin>,
    authorities: Option<&Authorities>,
) -> Option<quinn_proto::ClientConfig> {
    let verifier: Arc<dyn ServerCertVerifier> = match pin {
        Some(pin) => Arc::new(PinnedKey(*pin)),
        None => authorities?.0.clone(),
    };
    let mut tls = rustls::ClientConfig::builder_with_provider(Arc::clone(&PROVIDER))
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("the provider has TLS 1.3")
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    tls.alpn_protocols = vec![ALPN.to_vec()];
    tls.enable_sni = pin.is_none();
    tls.resumption = rustls::client::Resumption::disabled();
    let tls = QuicClientConfig::try_from(tls).expect("the provider has QUIC's first cipher");
    let mut config = quinn_proto::ClientConfig::new(Arc::new(tls));
    // By default, two children of one process would present the same id.
    config.initial_dst_cid_provider(Arc::new(|| quinn_proto::ConnectionId::new(&random::<20>())));
    config.transport_config(settings::transport());
    Some(config)
}

/// The error with which a handshake fails when the key is not the pinned one.
pub(super) fn wrong_pin_code() -> quinn_proto::TransportErrorCode {
    quinn_proto::TransportErrorCode::crypto(rustls::AlertDescription::AccessDenied.into())
}

fn read_certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, CertificateError> {
    let error = CertificateError::of("the certificates", "give them as PEM");
    let read: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(without_bom(pem)).collect();
    match read {
        Ok(certificates) if certificates.is_empty() => {
            Err(error("there is no BEGIN CERTIFICATE line"))
        }
        Ok(certificates) => Ok(certificates),
        Err(_) => Err(error("one is cut short or damaged")),
    }
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

fn pin_of(certificate: &CertificateDer<'_>) -> Result<Pin, rustls::Error> {
    let key = ParsedCertificate::try_from(certificate)?.subject_public_key_info();
    Ok(digest::digest(&digest::SHA256, &key).as_ref().try_into().expect("a pin is a SHA-256 hash"))
}

/// Accepts one key, whatever its certificate's name and dates, if it signs the handshake.
#[derive(Debug)]
struct PinnedKey(Pin);

impl ServerCertVerifier for PinnedKey {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match pin_of(certificate)? == self.0 {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(rustls::CertificateError::ApplicationVerificationFailure.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        rustls::crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
