//! Environment variables, for a POSIX shell or for GitHub Actions.

use crate::apimodel::{OtherKind, Value};
use crate::definition::Definition;
use crate::profile::{Part, Place};
use crate::{Error, Result, Secret};

/// Who reads the variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnvStyle {
    /// `export` lines for a POSIX shell.
    Shell,
    /// The format of `$GITHUB_ENV`.
    GitHub,
}

pub(crate) struct Variable {
    name: String,
    /// The apimodel's field that it comes from.
    pub(crate) field: String,
    /// `None` if the field's value is not at hand.
    pub(crate) value: Option<Secret>,
    pub(crate) is_secret: bool,
}

pub(crate) fn variables(definition: &Definition, places: &[Place]) -> Result<Vec<Variable>> {
    let of_place = |place: &Place| Variable {
        name: format!("PKI_{}", place.file_name().replace('.', "_").to_uppercase()),
        field: place.field(),
        value: super::pem(definition, *place).ok().cloned(),
        is_secret: place.part == Part::Key,
    };
    let mut variables: Vec<Variable> = places.iter().map(of_place).collect();
    for (name, path, is_secret) in [
        ("PKI_SERVICE_PRINCIPAL_CLIENT_ID", "servicePrincipalProfile.clientId", false),
        ("PKI_SEARCH_DOMAIN_NAME", "linuxProfile.customSearchDomain.name", false),
        ("PKI_SEARCH_DOMAIN_REALM_USER", "linuxProfile.customSearchDomain.realmUser", false),
        ("PKI_SEARCH_DOMAIN_REALM_PASSWORD", "linuxProfile.customSearchDomain.realmPassword", true),
    ] {
        let field = definition.model.field(path)?;
        if let Some(text) = field.text()? {
            if crate::formats::reference::Reference::in_field(text).is_some() {
                return Err(field.wrong("it holds a Key Vault reference, which aks-engine does not follow here"));
            }
            variables.push(Variable { name: name.to_owned(), field: field.path, value: Some(text.into()), is_secret });
        }
    }
    for other in definition.others.iter().filter(|other| other.kind == OtherKind::ServicePrincipal) {
        let value = if let Value::Known(value) = &other.value { Some(value.clone()) } else { None };
        variables.push(Variable {
            name: "PKI_SERVICE_PRINCIPAL_SECRET".to_owned(),
            field: other.field.clone(),
            value,
            is_secret: true,
        });
    }
    Ok(variables)
}

pub(crate) fn write(variables: &[Variable], style: EnvStyle) -> Result<Secret> {
    let mut lines = String::new();
    for Variable { name, field, value, .. } in variables {
        let value = value.as_ref().ok_or_else(|| Error::new("its value is not at hand").within(field))?.expose();
        let quoted =
            shlex::try_quote(value).map_err(|_| Error::new("it holds a NUL, which no variable can").within(field))?;
        match style {
            EnvStyle::Shell => lines.extend(["export ", name, "=", &quoted, "\n"]),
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
