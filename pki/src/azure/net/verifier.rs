//! The TLS verifier. webpki decides whom we talk to; this adds a record of what was presented, for the diagnosis.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, SignatureScheme};

use crate::x509::{Algorithm, Certificate, Hash, Name};
use crate::{Error, Result};

const SCHEMES: [(SignatureScheme, Algorithm); 10] = [
    (SignatureScheme::ECDSA_NISTP256_SHA256, Algorithm::Ecdsa(Hash::Sha256)),
    (SignatureScheme::ECDSA_NISTP384_SHA384, Algorithm::Ecdsa(Hash::Sha384)),
    (SignatureScheme::ECDSA_NISTP521_SHA512, Algorithm::Ecdsa(Hash::Sha512)),
    (SignatureScheme::ED25519, Algorithm::Ed25519),
    (SignatureScheme::RSA_PSS_SHA256, Algorithm::RsaPss(Hash::Sha256)),
    (SignatureScheme::RSA_PSS_SHA384, Algorithm::RsaPss(Hash::Sha384)),
    (SignatureScheme::RSA_PSS_SHA512, Algorithm::RsaPss(Hash::Sha512)),
    (SignatureScheme::RSA_PKCS1_SHA256, Algorithm::Rsa(Hash::Sha256)),
    (SignatureScheme::RSA_PKCS1_SHA384, Algorithm::Rsa(Hash::Sha384)),
    (SignatureScheme::RSA_PKCS1_SHA512, Algorithm::Rsa(Hash::Sha512)),
];

#[derive(Debug)]
pub(crate) struct RecordingVerifier {
    /// `None` without `roots`.
    webpki: Option<Arc<WebPkiServerVerifier>>,
    roots: Vec<Certificate>,
    /// Asked only about a server that `roots` do not cover, since a machine's roots take milliseconds to load.
    more_roots: fn() -> Vec<Certificate>,
    with_more_roots: OnceLock<Option<Arc<WebPkiServerVerifier>>>,
    /// The host whose chain is only looked at. Its handshake never completes.
    probed: Option<Name>,
    record: Mutex<Record>,
}

#[derive(Debug, Default)]
struct Record {
    refused: HashMap<Name, Vec<Certificate>>,
    probed_chain: Option<Result<Vec<Certificate>>>,
    is_proven: bool,
}

impl RecordingVerifier {
    pub(crate) fn new(roots: &[Certificate], more_roots: fn() -> Vec<Certificate>, probed: Option<Name>) -> Arc<Self> {
        Arc::new(Self {
            webpki: webpki(roots),
            roots: roots.to_vec(),
            more_roots,
            with_more_roots: OnceLock::new(),
            probed,
            record: Mutex::default(),
        })
    }

    /// Every root that is trusted.
    pub(crate) fn all_roots(&self) -> Vec<Certificate> {
        [self.roots.clone(), (self.more_roots)()].concat()
    }

    fn with_all_roots(&self) -> Option<&WebPkiServerVerifier> {
        self.with_more_roots.get_or_init(|| webpki(&self.all_roots())).as_deref()
    }

    /// The chain for which a host was refused, if it was.
    pub(crate) fn refused_chain(&self, host: &Name) -> Option<Vec<Certificate>> {
        self.record().refused.get(host).cloned()
    }

    /// `None` if the probed host did not get as far as proving its key.
    pub(super) fn proven_chain(&self) -> Option<Result<Vec<Certificate>>> {
        let record = self.record();
        record.probed_chain.clone().filter(|chain| record.is_proven || chain.is_err())
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends a probe at its signature. Otherwise gives the verifier that must check the signature.
    fn finish_probe(
        &self,
        message: &[u8],
        signed: &DigitallySignedStruct,
    ) -> Result<&WebPkiServerVerifier, rustls::Error> {
        let mut record = self.record();
        let Some(chain) = record.probed_chain.clone() else {
            return self
                .webpki
                .as_deref()
                .or_else(|| self.with_all_roots())
                .ok_or(CertificateError::UnknownIssuer.into());
        };
        let algorithm =
            SCHEMES.iter().find(|(scheme, _)| *scheme == signed.scheme).map_or(Algorithm::Other, |known| known.1);
        record.is_proven =
            chain.is_ok_and(|chain| chain[0].public_key().verifies(algorithm, message, signed.signature()));
        Err(if record.is_proven {
            CertificateError::ApplicationVerificationFailure
        } else {
            CertificateError::BadSignature
        }
        .into())
    }
}

fn webpki(roots: &[Certificate]) -> Option<Arc<WebPkiServerVerifier>> {
    let mut store = rustls::RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().map(|root| root.der().into()));
    WebPkiServerVerifier::builder_with_provider(Arc::new(store), super::provider()).build().ok()
}

impl ServerCertVerifier for RecordingVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let host = server.to_str().parse().unwrap_or_else(|_: Error| Name::Dns(server.to_str().into_owned()));
        let chain = || {
            [leaf].into_iter().chain(intermediates).map(|der| Certificate::from_der(der)).collect::<Result<Vec<_>>>()
        };
        if self.probed.as_ref() == Some(&host) {
            self.record().probed_chain = Some(chain());
            return Ok(ServerCertVerified::assertion());
        }
        let verify = |webpki: Option<&WebPkiServerVerifier>| {
            webpki.ok_or(CertificateError::UnknownIssuer)?.verify_server_cert(leaf, intermediates, server, ocsp, now)
        };
        verify(self.webpki.as_deref()).or_else(|_| verify(self.with_all_roots())).inspect_err(|_| {
            self.record().refused.insert(host, chain().unwrap_or_default());
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.finish_probe(message, signed)?.verify_tls12_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.finish_probe(message, signed)?.verify_tls13_signature(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        match self.probed {
            None => super::provider().signature_verification_algorithms.supported_schemes(),
            Some(_) => SCHEMES.map(|(scheme, _)| scheme).to_vec(),
        }
    }
}
