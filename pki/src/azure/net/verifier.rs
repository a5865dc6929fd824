//! The TLS verifier. webpki decides whom we talk to; this adds a record of what was presented, for the diagnosis.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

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
    /// `None` without roots, when every server is refused.
    webpki: Option<Arc<WebPkiServerVerifier>>,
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
    pub(crate) fn new(roots: &[Certificate], probed: Option<Name>) -> Arc<Self> {
        let mut store = rustls::RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().map(|root| root.der().into()));
        let webpki = WebPkiServerVerifier::builder_with_provider(Arc::new(store), super::provider()).build().ok();
        Arc::new(Self { webpki, probed, record: Mutex::default() })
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
            return self.webpki.as_deref().ok_or(CertificateError::UnknownIssuer.into());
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
        let webpki = self.webpki.as_ref().ok_or(CertificateError::UnknownIssuer.into());
        webpki.and_then(|webpki| webpki.verify_server_cert(leaf, intermediates, server, ocsp, now)).inspect_err(|_| {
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
        match &self.webpki {
            Some(webpki) if self.probed.is_none() => webpki.supported_verify_schemes(),
            _ => SCHEMES.map(|(scheme, _)| scheme).to_vec(),
        }
    }
}
