//! The extensions of a CA's certificate: its own, those of the certificate that it succeeds, and the limits above it.

use rcgen::{BasicConstraints, CertificateParams, CustomExtension, IsCa, KeyUsagePurpose};
use x509_parser::oid_registry::OID_X509_EXT_NAME_CONSTRAINTS;
use x509_parser::prelude::{FromDer, GeneralName, ParsedExtension, X509Certificate, X509Extension};

use super::Certificate;
use crate::{Error, Result};

/// `like` is the same CA's earlier certificate, of which no constraint may be lost. `above` starts with the signer.
pub(super) fn ca_parameters(like: Option<&Certificate>, above: &[Certificate]) -> Result<CertificateParams> {
    let mut parameters = CertificateParams::default();
    let inherited = room_below(above).map(|room| room.saturating_sub(1));
    let path_length = like.and_then(Certificate::path_length).into_iter().chain(inherited).min();
    parameters.is_ca = IsCa::Ca(match path_length {
        Some(length) => BasicConstraints::Constrained(length.try_into().unwrap_or(u8::MAX)),
        None => BasicConstraints::Unconstrained,
    });
    parameters.key_usages =
        vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let has_same_issuer = like.is_some_and(|old| old.is_issued_by(above.first().unwrap_or(old)));
    for extension in like.into_iter().flat_map(extensions) {
        match extension.parsed_extension() {
            // These are written anew, so a CA that lacked them gains what strict clients demand.
            ParsedExtension::AuthorityKeyIdentifier(_)
            | ParsedExtension::SubjectKeyIdentifier(_)
            | ParsedExtension::BasicConstraints(_) => continue,
            // These tell where the issuer publishes its CRL and its certificate.
            ParsedExtension::CRLDistributionPoints(_) | ParsedExtension::AuthorityInfoAccess(_) if !has_same_issuer => {
                continue;
            }
            ParsedExtension::KeyUsage(_) => parameters.key_usages.clear(),
            _ => {}
        }
        parameters.custom_extensions.push(copy(&extension, extension.critical)?);
    }
    // A cluster trusts its own CA as a root, so it would never see the name constraints above that.
    if like.and_then(name_constraints).is_none()
        && let Some((ca, constraints)) = above.iter().find_map(|ca| Some((ca, name_constraints(ca)?)))
    {
        // Go refuses a critical one with forms of names that it does not know, as AD CS writes them.
        let is_critical = constraints.critical && ca.extensions().refusals.is_empty();
        parameters.custom_extensions.push(copy(&constraints, is_critical)?);
    }
    Ok(parameters)
}

/// How many more CAs may stand below a chain that starts at its lowest. `None` if there is no limit.
pub(super) fn room_below(chain: &[Certificate]) -> Option<u32> {
    chain.iter().zip(0..).filter_map(|(ca, below)| Some(ca.path_length()?.saturating_sub(below))).min()
}

impl Certificate {
    /// Whether it has Microsoft's CA Version extension, which a running AD CS authority asks for.
    pub(crate) fn is_ad_cs_authority(&self) -> bool {
        extensions(self).iter().any(|extension| extension.oid.to_id_string() == "1.3.6.1.4.1.311.21.1")
    }

    /// Whether it permits only subjects under certain directory names. Go ignores that, and others do not.
    pub(crate) fn constrains_subjects(&self) -> bool {
        let Some(extension) = name_constraints(self) else { return false };
        let ParsedExtension::NameConstraints(constraints) = extension.parsed_extension() else { return false };
        let lengths = constraints.permitted_subtrees.iter().flatten().filter_map(|subtree| match &subtree.base {
            GeneralName::DirectoryName(name) => Some(name.iter().count()),
            _ => None,
        });
        // The empty name permits every subject.
        lengths.min().is_some_and(|shortest| shortest > 0)
    }
}

fn name_constraints(ca: &Certificate) -> Option<X509Extension<'_>> {
    extensions(ca).into_iter().find(|extension| extension.oid == OID_X509_EXT_NAME_CONSTRAINTS)
}

fn extensions(certificate: &Certificate) -> Vec<X509Extension<'_>> {
    X509Certificate::from_der(certificate.der()).map(|(_, parsed)| parsed.extensions().to_vec()).unwrap_or_default()
}

fn copy(extension: &X509Extension<'_>, is_critical: bool) -> Result<CustomExtension> {
    let oid: Vec<u64> = extension.oid.iter().ok_or_else(|| Error::new("an extension's OID is too large"))?.collect();
    let mut copy = CustomExtension::from_oid_content(&oid, extension.value.to_vec());
    copy.set_criticality(is_critical);
    Ok(copy)
}
