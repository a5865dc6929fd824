//! Checking the apimodel's settings and its secrets outside the profile.

use super::{Code, Finding, profile};
use crate::apimodel::{ApiModel, Other, OtherKind, Value};
use crate::definition::{Definition, installed_certificate};
use crate::formats::document::Field;
use crate::formats::is_placeholder;
use crate::{Result, text};

pub(crate) fn layout(model: &ApiModel, is_deployed: bool) -> Vec<Finding> {
    let quoted =
        |path| Finding::new(Code::QuotedValue, "aks-engine rejects this value in quotes", "a string").in_field(path);
    let mut findings: Vec<Finding> = model.quoted_fields().into_iter().map(quoted).collect();
    if let (true, Ok(Some(disputed))) = (is_deployed, model.disputed_address()) {
        let message =
            "`aks-engine generate` and `deploy` would put the masters at other addresses than this field gives";
        let finding = Finding::new(Code::MasterAddress, message, disputed.given.to_string())
            .expected(disputed.computed.to_string());
        findings.push(finding.in_field("masterProfile.firstConsecutiveStaticIP"));
    }
    findings
}

pub(crate) fn secrets(definition: &Definition) -> Vec<Finding> {
    let mut findings: Vec<Finding> = definition.others.iter().filter_map(other).collect();
    for check in [encryption_keys, search_domain, leftovers] {
        let unreadable = |error| vec![Finding::from_error(Code::Unreadable, "a field has the wrong type", &error)];
        findings.extend(check(&definition.model).unwrap_or_else(unreadable));
    }
    findings
}

fn other(other: &Other) -> Option<Finding> {
    let finding = match &other.value {
        Value::Pending(_) => return None,
        Value::Ambiguous => Finding::new(
            Code::SecretAndReference,
            "the secret is given both inline and as a Key Vault reference",
            "both",
        ),
        Value::Malformed(error) => profile::near_miss(error),
        Value::Known(value) if other.kind == OtherKind::InstalledCertificate => {
            let error = installed_certificate(value).err()?;
            Finding::from_error(Code::InvalidValue, "the vault's value is not a certificate", &error)
                .expected("a certificate's PFX or PEM")
        }
        Value::Known(value) if other.reference.is_some() && value.expose().trim().is_empty() => {
            Finding::new(Code::InvalidValue, "the vault's value is empty", "nothing")
                .expected("the secret")
                .next("store the real value")
        }
        Value::Known(value) => is_placeholder(value.expose()).then(placeholder)?,
    };
    Some(finding.in_field(&other.field))
}

fn placeholder() -> Finding {
    Finding::new(Code::Placeholder, "the field holds a placeholder", "a placeholder")
}

fn leftover(field: &Field<'_>) -> Result<Option<Finding>> {
    Ok(field.text()?.filter(|text| is_placeholder(text)).map(|_| placeholder().in_field(&field.path)))
}

fn leftovers(model: &ApiModel) -> Result<Vec<Finding>> {
    let paths =
        ["servicePrincipalProfile.clientId", "aadProfile.serverAppSecret", "telemetryProfile.applicationInsightsKey"];
    paths.into_iter().filter_map(|path| model.field(path).and_then(|field| leftover(&field)).transpose()).collect()
}

fn encryption_keys(model: &ApiModel) -> Result<Vec<Finding>> {
    let field = model.etcd_encryption_key()?;
    let Some(key) = field.text()? else { return Ok(Vec::new()) };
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
    Ok(vec![Finding::new(Code::EncryptionKey, "kube-apiserver could not use this key", found).in_field(field.path)])
}

fn search_domain(model: &ApiModel) -> Result<Vec<Finding>> {
    let domain = model.field("linuxProfile.customSearchDomain")?;
    let fields = [domain.key("name")?, domain.key("realmUser")?, domain.key("realmPassword")?];
    let is_used = fields.iter().any(|field| field.text() != Ok(None));
    let mut findings = Vec::new();
    for field in fields.iter().filter(|_| is_used) {
        findings.extend(leftover(field)?);
        if field.text()?.is_none() {
            let message = "the field is missing, so aks-engine would skip the search domain without a word";
            findings.push(Finding::new(Code::SearchDomainIncomplete, message, "nothing").in_field(&field.path));
        }
    }
    if fields[2].text()?.is_some_and(|password| !is_placeholder(password) && is_mangled_in_double_quotes(password)) {
        let message = "aks-engine puts the password between double quotes in a shell line, which would change it";
        let found = "a double quote, backtick, line break, `$` before a name, or an escaping backslash";
        findings.push(Finding::new(Code::RealmPassword, message, found).in_field(&fields[2].path));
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
