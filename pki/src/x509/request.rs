//! Certificate signing requests.

use x509_parser::prelude::{FromDer, X509CertificationRequest};

use super::ca_extensions::ca_parameters;
use super::encode::Encoder;
use super::import::encode_pem;
use super::signature::Signed;
use super::{Bundle, PrivateKey, PublicKey, Subject};
use crate::{Error, Result};

/// The key of a request whose signature holds. Nothing else in a request is trusted.
pub(crate) fn read_request(bundle: &Bundle) -> Result<PublicKey> {
    let [der] = bundle.requests.as_slice() else {
        return Err(Error::new(format!("expected one certificate signing request, found {}", bundle.requests.len())));
    };
    let (_, request) =
        X509CertificationRequest::from_der(der).map_err(|_| Error::new("the request's encoding is damaged"))?;
    let info = &request.certification_request_info;
    let key = PublicKey::from_info(&info.subject_pki)?;
    if !Signed::new(&request.signature_algorithm, info.raw, &request.signature_value.data).is_by(&key) {
        return Err(Error::new("the request's signature does not match its key").hint("ask for the request again"));
    }
    Ok(key)
}

/// A request, in PEM, for a CA certificate.
pub(crate) fn write_ca_request(subject: &Subject, key: &PrivateKey) -> Result<String> {
    let request = Encoder::new(key).request(ca_parameters(None, &[])?, subject)?;
    Ok(encode_pem("CERTIFICATE REQUEST", &request).expose().clone())
}
