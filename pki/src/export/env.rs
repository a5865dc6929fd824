//! Environment variables, for a POSIX shell, PowerShell or GitHub Actions.

use crate::apimodel::{Cluster, OtherSecrets, SecretKind, SecretState};
use crate::definition::EntryPart;
use crate::formats::Content;
use crate::{Cause, Error, Result, Secret};

const REALM_PASSWORD: &str = "PKI_SEARCH_DOMAIN_REALM_PASSWORD";

/// Who reads the variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnvStyle {
    /// `export` lines for a POSIX shell.
    Shell,
    /// `$env:` lines for PowerShell.
    PowerShell,
    /// The format of `$GITHUB_ENV`.
    GitHub,
}

pub(crate) struct Variable {
    name: String,
    /// The apimodel's field that it comes from.
    pub(crate) field: String,
    /// `None` if the field's value could not be read.
    value: Option<Content>,
}

impl Variable {
    pub(super) fn into_secret(self) -> Option<Secret> {
        if let Some(Content::Secret(value)) = self.value { Some(value) } else { None }
    }
}

pub(super) fn variables(cluster: &Cluster, parts: &[EntryPart]) -> Result<Vec<Variable>> {
    let of_part = |part: &EntryPart| Variable {
        name: format!("PKI_{}", part.file_name().replace('.', "_").to_uppercase()),
        field: part.to_string(),
        value: cluster.definition.profile.content(*part).ok(),
    };
    let mut variables: Vec<Variable> = parts.iter().map(of_part).collect();
    for (name, path, is_secret) in [
        ("PKI_SERVICE_PRINCIPAL_CLIENT_ID", "servicePrincipalProfile.clientId", false),
        ("PKI_SEARCH_DOMAIN_NAME", "linuxProfile.customSearchDomain.name", false),
        ("PKI_SEARCH_DOMAIN_REALM_USER", "linuxProfile.customSearchDomain.realmUser", false),
        (REALM_PASSWORD, "linuxProfile.customSearchDomain.realmPassword", true),
    ] {
        let field = cluster.model.field(path)?;
        if let Some(text) = if is_secret { field.text_at_hand()? } else { field.text()? } {
            if crate::formats::reference::Reference::in_field(text).is_some() {
                return Err(field.wrong("it holds a Key Vault reference, which aks-engine does not follow here"));
            }
            let value = if is_secret { Content::Secret(text.into()) } else { Content::Public(text.to_owned()) };
            variables.push(Variable { name: name.to_owned(), field: field.path, value: Some(value) });
        }
    }
    for secret in cluster.secret_fields(OtherSecrets::Passwords) {
        let value = if let SecretState::Known(value) = secret.state { Some(Content::Secret(value)) } else { None };
        let name =
            if secret.kind == SecretKind::ServicePrincipal { "PKI_SERVICE_PRINCIPAL_SECRET" } else { REALM_PASSWORD };
        variables.push(Variable { name: name.to_owned(), field: secret.field, value });
    }
    Ok(variables)
}

pub(crate) fn write(variables: &[Variable], style: EnvStyle) -> Result<Secret> {
    let mut lines = String::new();
    for Variable { name, field, value } in variables {
        let value = value.as_ref().ok_or_else(|| Error::from(Cause::ValueMissing).within(field))?.expose();
        let quoted =
            shlex::try_quote(value).map_err(|_| Error::new("it holds a NUL, which no variable can").within(field))?;
        match style {
            EnvStyle::Shell => lines.extend(["export ", name, "=", &quoted, "\n"]),
            EnvStyle::PowerShell => {
                lines.extend(["$env:", name, " = \""]);
                escape_for_powershell(value, &mut lines);
                lines.push_str("\"\n");
            }
            EnvStyle::GitHub => {
                // Longer than any run of underscores in the value, so that no line of it can end the value early.
                let longest = value.split(|c| c != '_').map(str::len).max().unwrap_or(0);
                let end = format!("PKI_END{}", "_".repeat(longest + 1));
                lines.extend([name, "<<", &end, "\n", value, "\n", &end, "\n"]);
            }
        }
    }
    Ok(Secret::new(lines))
}

/// One line of ASCII, since PowerShell reads a program's output line by line, and in the console's code page.
fn escape_for_powershell(value: &str, line: &mut String) {
    for unit in value.encode_utf16() {
        match u8::try_from(unit) {
            Ok(b'\n') => line.push_str("`n"),
            Ok(special @ (b'"' | b'$' | b'`')) => line.extend(['`', char::from(special)]),
            Ok(plain @ b' '..=b'~') => line.push(char::from(plain)),
            _ => line.push_str(&format!("$([char]{unit})")),
        }
    }
}
