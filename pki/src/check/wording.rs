//! The words for each fault of a chain.

use super::{Checker, Code, Finding, Severity};
use crate::text;
use crate::x509::{Breach, Certificate, Fault, KeyKind, Name};

const GO_GIVES_UP: &str = "more possible issuers than the 100 that Go tries";
const FEWER_CAS: &str = "give Go programs only the CAs that this chain needs";

pub(super) fn named(certificate: &Certificate) -> String {
    format!("\"{}\"", certificate.subject())
}

/// Words the fault of the certificate at `depth` in `path`.
pub(super) fn fault(path: &[Certificate], depth: usize, fault: &Fault) -> Finding {
    let certificate = &path[depth];
    let (name, issuer) = (named(certificate), certificate.issuer());
    let finding = |code, problem: &str, found: String| Finding::new(code, format!("{name} {problem}"), found);
    match fault {
        Fault::IssuerMissing if certificate.is_ca() => {
            finding(Code::WrongRoot, "is issued by a CA that is not a trusted root", format!("issuer \"{issuer}\""))
                .next("pass that issuer with --root if it is the root, or with --intermediate if it is not")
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
        )
        .next("pass this certificate with --root too; what it signed is already trusted"),
        Fault::Distrusted => finding(
            Code::WrongUsage,
            "is not trusted for this use by the file that holds it",
            format!("a TRUSTED CERTIFICATE for: {}", text::list(certificate.trusted_for().unwrap_or_default())),
        )
        .next("use another root, or drop the settings with `openssl x509 -in FILE -out NEW_FILE`"),
        Fault::IssuerKeyDiffers(other) => finding(
            Code::IssuerKeyDiffers,
            &format!("was not signed by the \"{issuer}\" at hand"),
            format!("the same name with another key (SHA-256 {}), or a damaged signature", other.fingerprint()),
        ),
        Fault::IssuerNameEncoding(other) => finding(
            Code::IssuerNameEncoding,
            "spells its issuer in another encoding or letter case",
            format!("\"{issuer}\" for {}", named(other)),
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
                Breach::NotPermitted => format!("has a name that {} does not permit", named(ca)),
                Breach::Excluded => format!("has a name that {} excludes", named(ca)),
                Breach::Incomparable => format!("has a name that Go cannot hold to the constraints of {}", named(ca)),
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
        Fault::TooManyIssuers => finding(Code::RefusedByGo, "is refused by Go", GO_GIVES_UP.to_owned()).next(FEWER_CAS),
        Fault::DependsOnOrder => finding(
            Code::RefusedByGo,
            "may be refused by Go, depending on the order of the CAs",
            GO_GIVES_UP.to_owned(),
        )
        .next(FEWER_CAS)
        .severity(Severity::Warning),
        Fault::Revoked(since) => finding(Code::Revoked, "is revoked", format!("revoked at {since}")),
        Fault::RevocationUnknown(reason) => {
            finding(Code::RevocationUnknown, "could not be checked for revocation", reason.to_string())
        }
        // As with `openssl verify -crl_check`, a CRL is demanded for the leaf alone.
        Fault::NoRevocationList => {
            let finding = finding(
                Code::RevocationUnknown,
                "is not covered by the CRLs given",
                format!("no CRL from \"{issuer}\""),
            );
            if depth == 0 { finding } else { finding.severity(Severity::Warning) }
        }
        Fault::UnsupportedKey => finding(
            Code::Unsupported,
            "cannot be judged",
            "a key that is not RSA, P-256, P-384, P-521 or Ed25519".to_owned(),
        ),
    }
}

pub(super) fn wrong_name(certificate: &Certificate, wanted: &Name) -> Option<Finding> {
    if certificate.covers(wanted) {
        return None;
    }
    let in_subject = certificate.subject().common_name().and_then(|name| name.parse::<Name>().ok());
    let (code, problem) = if in_subject.is_some_and(|name| name.covers(wanted)) {
        (Code::NameOnlyInCn, format!("has {wanted} only as its common name, which Go ignores"))
    } else {
        (Code::WrongName, format!("is not valid for {wanted}"))
    };
    Some(
        Finding::new(code, format!("{} {problem}", named(certificate)), text::list(certificate.names()))
            .expected(wanted.to_string()),
    )
}

pub(super) fn weak_key(certificate: &Certificate) -> Option<Finding> {
    let kind = certificate.public_key().kind();
    matches!(kind, KeyKind::Rsa(..2048))
        .then(|| Finding::new(Code::WeakKey, format!("{} has a weak key", named(certificate)), kind.to_string()))
}

impl Checker {
    pub(super) fn expiring(&self, certificate: &Certificate) -> Option<Finding> {
        let end = certificate.not_after();
        let finding = || {
            let days = end.duration_since(self.at).as_hours() / 24;
            Finding::new(
                Code::Expiring,
                format!("{} expires in {days} day(s)", named(certificate)),
                format!("valid until {end}"),
            )
            .expected(format!("valid until at least {:.0}", self.horizon))
            .severity(if self.criteria.expires_within.is_some() {
                Severity::Error
            } else {
                Severity::Warning
            })
        };
        (self.at <= end && end < self.horizon).then(finding)
    }
}
