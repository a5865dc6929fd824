//! Checking each certificate and key of a profile against its role.

use super::{Checker, Code, Finding, Severity, wording};
use crate::cluster::Cluster;
use crate::profile::{ADMIN_GROUP, Profile, Role};
use crate::text;
use crate::x509::{Certificate, Fault, KeyKind, Name, Pool, Trust};

impl Checker {
    /// Without a cluster, only the names that every cluster has are checked.
    pub(super) fn roles(&self, profile: &Profile, roles: Vec<Role>, cluster: Option<&Cluster>) -> Vec<Finding> {
        let trust = profile.certificate(Role::Ca).map(|_| Trust::new(profile.chain(Role::Ca)));
        let mut findings = Vec::new();
        for role in roles {
            findings.extend(key_findings(profile, role));
            let Some(certificate) = profile.certificate(role) else { continue };
            findings.extend(self.path(profile, role, trust.as_ref()));
            let mut own = Vec::from_iter(self.expiring(certificate));
            own.extend(wording::weak_key(certificate).map(|finding| {
                finding.next(if role == Role::Ca {
                    "run `pki rotate-ca`".to_owned()
                } else {
                    format!("run `pki renew --new-key --only {role}`")
                })
            }));
            own.extend(if role == Role::Ca {
                ca_findings(profile.chain(role))
            } else {
                leaf_findings(certificate, role, cluster)
            });
            findings.extend(own.into_iter().map(|finding| finding.at(role.certificate())));
        }
        findings.into_iter().map(|finding| with_remedy(finding, profile)).collect()
    }

    /// Without a CA at hand, a certificate is its own root, which still checks its dates and usage.
    fn path(&self, profile: &Profile, role: Role, trust: Option<&Trust>) -> Vec<Finding> {
        let chain = profile.chain(role);
        let alone = Trust::new(&chain[..1]);
        let verdict = trust.unwrap_or(&alone).verify(
            &chain[0],
            &[&Pool::new(&chain[1..])],
            self.options(role.description().purposes),
        );
        let word = |(depth, fault): &(usize, Fault)| {
            let finding = wording::fault(&verdict.path, *depth, fault);
            let is_about_ca = *depth > 0 && verdict.anchored && depth + 1 == verdict.path.len();
            let found = match fault {
                Fault::IssuerMissing | Fault::UntrustedRoot => format!("issuer \"{}\"", chain[0].issuer()),
                Fault::IssuerKeyDiffers(_) => format!("another CA of the same name, \"{}\"", chain[0].issuer()),
                _ => return finding.at(if is_about_ca { Role::Ca } else { role }.certificate()),
            };
            Finding::new(
                Code::WrongIssuer,
                format!("{} is not signed by the cluster's CA", wording::named(&chain[0])),
                found,
            )
            .at(role.certificate())
        };
        let between = verdict.path.iter().take(verdict.path.len() - 1).skip(1);
        let expiring = between
            .filter_map(|intermediate| self.expiring(intermediate))
            .map(|finding| finding.at(role.certificate()));
        verdict.faults.iter().map(word).chain(expiring).collect()
    }
}

/// In a cluster, the remedy for dates and usage is one of our own commands.
fn with_remedy(finding: Finding, profile: &Profile) -> Finding {
    let is_ca = finding.place.is_some_and(|place| place.role == Role::Ca);
    match finding.code {
        Code::Expired | Code::Expiring | Code::NotYetValid if is_ca => {
            finding.next(if profile.certificate(Role::Ca).is_some_and(Certificate::is_self_signed) {
                "run `pki renew --only ca --all`, which extends the CA under the same name and key"
            } else {
                "have the CA's issuer renew it for the same key, or move to another CA with `pki rotate-ca`"
            })
        }
        Code::WrongUsage if is_ca => {
            finding.next("use a CA that allows both server and client authentication; `pki issue ca` makes one")
        }
        Code::Expired | Code::Expiring | Code::NotYetValid | Code::WrongUsage | Code::WeakSignature if !is_ca => {
            finding.next("run `pki renew`")
        }
        _ => finding,
    }
}

fn ca_findings(chain: &[Certificate]) -> Vec<Finding> {
    let ca = &chain[0];
    let mut findings =
        Vec::from_iter(ca.why_not_a_signer().map(|reason| wording::fault(chain, 0, &Fault::NotCa(reason))));
    if chain.len() > 1 {
        let found = text::list(chain.iter().map(wording::named));
        findings.push(Finding::new(
            Code::CaBundle,
            "the CA is a bundle, on which kube-controller-manager exits",
            found,
        ));
    }
    if let Some(hash) = ca.signature_algorithm().broken_hash() {
        let message = format!(
            "{} is signed with {hash}; Go does not look at a root's signature, but other clients may",
            wording::named(ca)
        );
        findings.push(Finding::new(Code::WeakSignature, message, hash).severity(Severity::Warning));
    }
    findings
}

fn leaf_findings(certificate: &Certificate, role: Role, cluster: Option<&Cluster>) -> Vec<Finding> {
    let mut findings = missing_names(certificate, role, cluster);
    if role.description().is_admin && !certificate.subject().organizations().iter().any(|group| group == ADMIN_GROUP) {
        let message =
            format!("the {role} certificate is not in {ADMIN_GROUP}, so the API server would forbid its requests");
        findings.push(Finding::new(Code::AdminGroupMissing, message, wording::named(certificate)));
    } else if role.description().is_admin && certificate.subject().common_name().is_none_or(|name| name.is_empty()) {
        let message = format!("the {role} certificate has no common name, so the API server would see no user");
        findings.push(
            Finding::new(Code::AdminGroupMissing, message, wording::named(certificate))
                .expected("a CN beside O=system:masters"),
        );
    }
    findings
}

/// One finding for each field whose names are missing.
fn missing_names(certificate: &Certificate, role: Role, cluster: Option<&Cluster>) -> Vec<Finding> {
    let required = role.required_names(cluster);
    let mut findings = Vec::new();
    for group in required.chunk_by(|one, other| one.source == other.source) {
        let missing: Vec<&Name> =
            group.iter().map(|needed| &needed.name).filter(|name| !certificate.covers(name)).collect();
        let severity = match (missing.len(), group[0].essential) {
            (0, _) => continue,
            (_, true) => Severity::Error,
            _ if group.len() == 1 => continue,
            // Every region is wanted when none is chosen, but older aks-engine knew fewer.
            (count, _) if group.len() - count > 1 => Severity::Warning,
            _ => Severity::Error,
        };
        let as_dns = missing.iter().find(|name| certificate.names().contains(&Name::Dns(name.to_string())));
        let same_kind = certificate
            .names()
            .iter()
            .filter(|name| std::mem::discriminant(*name) == std::mem::discriminant(missing[0]));
        let found = as_dns.map_or_else(
            || text::list(same_kind),
            |address| format!("{address} as a DNS name, which no client matches"),
        );
        let names = text::list(&missing);
        let finding = Finding::new(
            Code::NameMissing,
            format!("the {role} certificate lacks {names} ({})", group[0].source),
            found,
        );
        findings.push(finding.expected(names).severity(severity));
    }
    findings
}

fn key_findings(profile: &Profile, role: Role) -> Vec<Finding> {
    let (Some(key), Some(material)) = (profile.key(role), profile.material(role.key())) else { return Vec::new() };
    let kind = key.public_key().kind();
    let mut findings = Vec::new();
    if profile.certificate(role).is_some_and(|certificate| certificate.public_key() != key.public_key()) {
        let owner = profile
            .roles()
            .into_iter()
            .find(|other| profile.certificate(*other).is_some_and(|c| c.public_key() == key.public_key()));
        let found = owner.map_or_else(
            || format!("another {kind} key"),
            |owner| format!("the key of {}", owner.certificate().field()),
        );
        let finding = Finding::new(
            Code::KeyMismatch,
            format!("the key does not belong to {}", role.certificate().field()),
            found,
        );
        findings.push(if role == Role::Ca {
            finding
        } else {
            finding.next("restore the right key, or run `pki renew` to issue a certificate for this one")
        });
    }
    if role != Role::Ca && profile.certificate(Role::Ca).is_some_and(|ca| ca.public_key() == key.public_key()) {
        findings.push(Finding::new(Code::CaKeyReused, format!("the {role} key is the CA's own key"), "the CA's key"));
    }
    // kube-apiserver reads this key a second time, with a narrower parser, to sign service-account tokens.
    if role == Role::ApiServer
        && !matches!(kind, KeyKind::Rsa(_))
        && !material.text.expose().contains("BEGIN EC PRIVATE KEY")
    {
        let message = "kube-apiserver cannot read this key as its service-account key";
        findings.push(Finding::new(Code::UnusableKey, message, format!("{kind} in PKCS#8")));
    }
    findings.into_iter().map(|finding| finding.at(role.key())).collect()
}
