//! Certificate signing requests.

use x509_parser::prelude::{FromDer, X509CertificationRequest};

use super::import::encode_pem;
use super::sign::{Draft, ca_parameters, signed_fields};
use super::signature::Signed;
use super::{Bundle, PrivateKey, PublicKey, Subject};
use crate::{Error, Result, Secret};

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
pub(crate) fn write_ca_request(subject: &Subject, key: &PrivateKey) -> Result<Secret> {
    let mut fields = signed_fields(ca_parameters().serialize_request(&Draft).map_err(Error::crypto)?.der())?;
    fields[1].clone_from(&subject.0);
    fields[2].clone_from(&key.public_key().info);
    Ok(encode_pem("CERTIFICATE REQUEST", &key.sign_fields(&fields)?))
}
