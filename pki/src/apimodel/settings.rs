//! Checking the apimodel's settings and its secrets outside the profile.

use super::{ApiModel, Cluster, OtherSecrets, SecretField, SecretKind, SecretState, TABLE, installed_certificate};
use crate::check::{Finding, Problem};
use crate::definition::EntryPart;
use crate::formats::document::Field;
use crate::formats::is_placeholder;
use crate::x509::Name;
use crate::{Error, Result, text};

pub(super) fn layout(model: &ApiModel, is_deployed: bool) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        model.quoted_fields().into_iter().map(|path| at(path, Problem::QuotedValue)).collect();
    if let (true, Ok(Some(disputed))) = (is_deployed, model.disputed_address()) {
        let [given, computed] = [disputed.given, disputed.computed].map(|address| Name::Ip(address.into()));
        findings.push(at("masterProfile.firstConsecutiveStaticIP", Problem::DisputedAddress { given, computed }));
    }
    findings
}

pub(crate) fn secrets(cluster: &Cluster) -> Vec<Finding> {
    let mut findings: Vec<Finding> = cluster.secret_fields(OtherSecrets::All).into_iter().filter_map(secret).collect();
    if cluster.definition.profile.has_leaves() {
        findings.extend(cluster.model.missing_encryption_key().ok().flatten());
    }
    let is_reference = |part| cluster.definition.profile.get(part).is_some_and(|value| value.reference.is_some());
    findings.extend(references_as_text(&cluster.model, is_reference));
    let model = cluster.with_values(&cluster.model);
    for check in [encryption_keys, search_domain, leftovers] {
        findings.extend(check(&model).unwrap_or_else(|error| vec![Problem::Unreadable { error }.into()]));
    }
    findings
}

/// aks-engine copies these fields into its template as they stand, so ARM never follows a reference in them.
pub(super) fn references_as_text(model: &ApiModel, is_reference: impl Fn(EntryPart) -> bool) -> Vec<Finding> {
    let is_on = |path: &str| model.field(path).is_ok_and(|field| field.flag() == Ok(Some(true)));
    let private = "orchestratorProfile.kubernetesConfig.privateCluster";
    let has_jumpbox = model.field(&format!("{private}.jumpboxProfile")).is_ok_and(|field| field.node.is_some());
    let mut copied = Vec::new();
    if has_jumpbox && is_on(&format!("{private}.enabled")) {
        copied.extend(Cluster::kubeconfig_parts().map(|part| ("the jumpbox's kubeconfig", part)));
    }
    if is_on("masterProfile.cosmosEtcd") {
        copied.extend(TABLE.entry("etcdclient").map(|entry| ("the cosmosEtcd account", entry.certificate())));
    }
    copied.retain(|(_, part)| is_reference(*part));
    copied.dedup_by_key(|(reader, _)| *reader);
    copied.into_iter().map(|(reader, part)| Finding::from(Problem::ReferenceAsText { reader }).at(part)).collect()
}

fn secret(secret: SecretField) -> Option<Finding> {
    let problem = match secret.state {
        SecretState::Pending(_) => return None,
        SecretState::Ambiguous => Problem::SecretAndReference,
        SecretState::Malformed(error) => Problem::NearMiss { error },
        SecretState::Known(value) if secret.kind == SecretKind::InstalledCertificate => Problem::UnusableSecret {
            wanted: "a certificate's PFX or PEM",
            error: installed_certificate(&value).err()?,
        },
        // The checks for an inline value see it too.
        SecretState::Known(value) if matches!(secret.kind, SecretKind::FetchOnly(_)) && !value.expose().is_empty() => {
            return None;
        }
        SecretState::Known(value) if secret.reference.is_some() && value.expose().trim().is_empty() => {
            Problem::UnusableSecret {
                wanted: "the secret",
                error: Error::new("it is empty").hint("store the real value"),
            }
        }
        SecretState::Known(value) => is_placeholder(value.expose()).then_some(Problem::Placeholder { secret: None })?,
    };
    Some(at(&secret.field, problem))
}

fn at(field: &str, problem: Problem) -> Finding {
    Finding::from(problem).in_field(field)
}

fn leftover(field: &Field<'_>) -> Result<Option<Finding>> {
    Ok(field
        .text_at_hand()?
        .filter(|text| is_placeholder(text))
        .map(|_| at(&field.path, Problem::Placeholder { secret: None })))
}

fn leftovers(model: &ApiModel) -> Result<Vec<Finding>> {
    let paths =
        ["servicePrincipalProfile.clientId", "aadProfile.serverAppSecret", "telemetryProfile.applicationInsightsKey"];
    paths.into_iter().filter_map(|path| model.field(path).and_then(|field| leftover(&field)).transpose()).collect()
}

fn encryption_keys(model: &ApiModel) -> Result<Vec<Finding>> {
    let field = model.etcd_encryption_key()?;
    let Some(key) = field.text_at_hand()? else { return Ok(Vec::new()) };
    if let Some(finding) = leftover(&field)? {
        return Ok(vec![finding]);
    }
    let found = match text::from_base64(key).map(|bytes| bytes.expose().len()) {
        _ if key.contains(['-', '_']) => "`-` or `_`, as in URL-safe base64".to_owned(),
        _ if key.contains(char::is_whitespace) => "blanks or line breaks".to_owned(),
        None => "not base64, or without its padding".to_owned(),
        Some(16 | 24 | 32) => return Ok(Vec::new()),
        Some(length) => format!("{length} bytes, which is no AES key"),
    };
    Ok(vec![at(&field.path, Problem::UnusableEncryptionKey { found })])
}

fn search_domain(model: &ApiModel) -> Result<Vec<Finding>> {
    let domain = model.field("linuxProfile.customSearchDomain")?;
    let fields = [domain.key("name")?, domain.key("realmUser")?, domain.key("realmPassword")?];
    let is_used = fields.iter().any(|field| field.text() != Ok(None));
    let mut findings = Vec::new();
    for field in fields.iter().filter(|_| is_used) {
        findings.extend(leftover(field)?);
        if !field.is_in_vault() && field.text()?.is_none() {
            findings.push(at(&field.path, Problem::SearchDomainIncomplete));
        }
    }
    if fields[2]
        .text_at_hand()?
        .is_some_and(|password| !is_placeholder(password) && is_mangled_in_double_quotes(password))
    {
        findings.push(at(&fields[2].path, Problem::PasswordChangedByShell));
    }
    Ok(findings)
}

fn is_mangled_in_double_quotes(password: &str) -> bool {
    let following = password.chars().skip(1).map(Some).chain([None]);
    password.chars().zip(following).any(|pair| match pair {
        ('"' | '`' | '\n' | '\r' | '\0', _) | ('\\', None | Some('$' | '\\')) => true,
        ('$', Some(next)) => next.is_ascii_alphanumeric() || "_{([$?!#*@-".contains(next),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        /// No parentheses or backticks, so that the shell runs nothing but `printf`.
        #[test]
        #[cfg(unix)]
        fn a_password_that_passes_survives_bash(password in r"[q$\\'%!#*@{}.,:=+ -]{1,5}") {
            let output = std::process::Command::new("bash").args(["-c", &format!("printf %s \"{password}\"")]).output().unwrap();
            prop_assert_eq!(output.stdout != password.as_bytes(), super::is_mangled_in_double_quotes(&password));
        }
    }
}
