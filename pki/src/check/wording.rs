//! The words for the faults of a chain, and for other evidence that takes more than a line.

use super::{Checker, Code};
use crate::definition::Entry;
use crate::formats::reference::SecretId;
use crate::text;
use crate::x509::{Breach, Certificate, Fault, Name, Subject};

const GO_GIVES_UP: &str = "more possible issuers than the 100 that Go tries";

pub(super) fn quoted(certificate: &Certificate) -> String {
    format!("\"{}\"", certificate.subject())
}

/// The code, the message and what was found, for the fault of a certificate at `depth` in its path.
pub(super) fn fault(certificate: &Certificate, depth: usize, fault: &Fault) -> (Code, String, String) {
    let (name, issuer) = (quoted(certificate), certificate.issuer());
    let finding = |code, problem: &str, found: String| (code, format!("{name} {problem}"), found);
    match fault {
        Fault::IssuerMissing if certificate.is_ca() => {
            finding(Code::WrongRoot, "is issued by a CA that is not a trusted root", format!("issuer \"{issuer}\""))
        }
        Fault::IssuerMissing => finding(
            Code::MissingIntermediate,
            "is issued by a CA that is neither supplied nor trusted",
            format!("issuer \"{issuer}\""),
        ),
        Fault::UntrustedRoot => finding(
            Code::WrongRoot,
            "is self-signed and not a trusted root",
            format!("SHA-256 {}", certificate.fingerprint()),
        ),
        Fault::ReissuedRoot(root) => finding(
            Code::WrongRoot,
            "has a trusted root's name and key, but Go trusts it only if it is that very certificate",
            format!("SHA-256 {} for the root's {}", certificate.fingerprint(), root.fingerprint()),
        ),
        Fault::Distrusted => finding(
            Code::WrongUsage,
            "is not trusted for this use by the file that holds it",
            format!("a TRUSTED CERTIFICATE for: {}", text::list(certificate.trusted_for().unwrap_or_default())),
        ),
        Fault::IssuerKeyDiffers(other) => finding(
            Code::IssuerKeyDiffers,
            &format!("was not signed by the \"{issuer}\" at hand"),
            format!("the same name with another key (SHA-256 {}), or a damaged signature", other.fingerprint()),
        ),
        Fault::IssuerNameEncoding(other) => finding(
            Code::IssuerNameEncoding,
            "spells its issuer in another encoding or letter case",
            format!("\"{issuer}\" for {}", quoted(other)),
        ),
        Fault::Expired => finding(Code::Expired, "has expired", format!("valid until {}", certificate.not_after())),
        Fault::NotYetValid => {
            finding(Code::NotYetValid, "is not yet valid", format!("valid from {}", certificate.not_before()))
        }
        Fault::Usage(purpose) => {
            let found = format!("TLS usage: {}", text::list(certificate.purposes().unwrap_or_default()));
            finding(Code::WrongUsage, &format!("does not allow {purpose} authentication"), found)
        }
        Fault::NotCa(reason) => finding(Code::NotACa, "may not sign certificates", (*reason).to_owned()),
        Fault::PathLength(limit) => finding(
            Code::PathLength,
            "has too many CAs below it",
            format!("{} below a path length of {limit}", depth - 1),
        ),
        Fault::NameConstraints { names, ca, breach } => {
            let problem = match breach {
                Breach::NotPermitted => format!("has a name that {} does not permit", quoted(ca)),
                Breach::Excluded => format!("has a name that {} excludes", quoted(ca)),
                Breach::Incomparable => format!("has a name that Go cannot hold to the constraints of {}", quoted(ca)),
            };
            finding(Code::NameConstraints, &problem, text::list(names))
        }
        Fault::Policy => finding(
            Code::Policy,
            "breaks the policy constraints of its chain",
            "no policy that the whole path accepts".to_owned(),
        ),
        Fault::BrokenHash(hash) => {
            finding(Code::WeakSignature, &format!("is signed with {hash}, which Go refuses"), (*hash).to_owned())
        }
        Fault::Refused(reason) => finding(Code::RefusedByGo, "is refused by Go", reason.to_string()),
        Fault::TooManyIssuers => finding(Code::RefusedByGo, "is refused by Go", GO_GIVES_UP.to_owned()),
        Fault::DependsOnOrder => finding(
            Code::RefusedByGo,
            "may be refused by Go, depending on the order of the CAs",
            GO_GIVES_UP.to_owned(),
        ),
        Fault::Revoked(since) => finding(Code::Revoked, "is revoked", format!("revoked at {since}")),
        Fault::RevocationUnknown(reason) => {
            finding(Code::RevocationUnknown, "could not be checked for revocation", reason.to_string())
        }
        Fault::NoRevocationList => {
            finding(Code::RevocationUnknown, "is not covered by the CRLs given", format!("no CRL from \"{issuer}\""))
        }
        Fault::UnsupportedKey => finding(
            Code::Unsupported,
            "cannot be judged",
            "a key that is not RSA, P-256, P-384, P-521 or Ed25519".to_owned(),
        ),
    }
}

pub(super) fn ca(entry: Option<Entry>) -> String {
    let own = entry.filter(|entry| entry.row().name != "ca");
    own.map_or_else(|| "the cluster's CA".to_owned(), |entry| entry.certificate().to_string())
}

pub(super) fn roots(roots: &[Subject]) -> String {
    let mut names: Vec<String> = roots.iter().map(|root| format!("\"{root}\"")).collect();
    names.sort();
    if names.len() > Checker::ROOTS_NAMED { "one of the trusted roots".to_owned() } else { text::list(names) }
}

/// The names that a certificate has of the kind that it lacks.
pub(super) fn names_instead(missing: &[Name], listed: &[Name]) -> String {
    let is_same_kind = |name: &&Name| missing.first().map(std::mem::discriminant) == Some(std::mem::discriminant(name));
    match missing.iter().find(|name| listed.contains(&Name::Dns(name.to_string()))) {
        Some(address) => format!("{address} as a DNS name, which no client matches"),
        None => text::list(listed.iter().filter(is_same_kind)),
    }
}

pub(super) fn holder(secret: &Option<SecretId>) -> String {
    secret.as_ref().map_or_else(|| "the value".to_owned(), SecretId::to_string)
}

pub(super) fn secrets(secrets: &[(Option<String>, SecretId)]) -> String {
    if let [(_, only)] = secrets {
        return only.to_string();
    }
    let vaults: std::collections::BTreeSet<&str> = secrets.iter().map(|(_, secret)| secret.vault.as_str()).collect();
    let fields: Vec<&str> = secrets.iter().map(|(field, secret)| field.as_deref().unwrap_or(&secret.name)).collect();
    format!("{} secrets in {}: {}", secrets.len(), text::list(vaults), fields.join(", "))
}
