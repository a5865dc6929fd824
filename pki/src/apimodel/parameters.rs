//! Reading and writing ARM parameters.

use super::secrets::{ENCRYPTION_KEY, object_for};
use super::{Cluster, OtherSecrets, SecretField, SecretKind, SecretState, table};
use crate::definition::{Profile, Table, Value};
use crate::formats::document::{Field, Node, parse_json};
use crate::formats::reference::Reference;
use crate::{Error, Result, Secret, limits, text};

/// A parameter outside the profile, with the apimodel's field that it comes from.
pub(crate) struct Setting {
    name: String,
    pub(crate) field: String,
    parameter: Option<Node>,
    /// Whether aks-engine's template would declare it. ARM refuses any other.
    pub(crate) is_declared: bool,
}

pub(crate) fn settings(cluster: &Cluster) -> Result<Vec<Setting>> {
    let model = &cluster.model;
    let has_principal = model.uses_service_principal()?;
    let mut settings = Vec::new();
    let client_id = model.field("servicePrincipalProfile.clientId")?;
    for (name, field, is_declared) in [
        ("etcdEncryptionKey", model.etcd_encryption_key()?, true),
        ("servicePrincipalClientId", client_id, has_principal),
    ] {
        if field.is_in_vault() {
            continue;
        }
        let parameter = field.text()?.map(|text| value(text.into()));
        settings.push(Setting { name: name.to_owned(), field: field.path, parameter, is_declared });
    }
    for other in &cluster.secret_fields(OtherSecrets::All) {
        let (name, is_declared) = match &other.kind {
            SecretKind::ServicePrincipal => ("servicePrincipalClientSecret".to_owned(), has_principal),
            SecretKind::WindowsPassword => ("windowsAdminPassword".to_owned(), model.has_windows_pool()?),
            SecretKind::Extension { name, .. } => (format!("{name}Parameters"), true),
            // aks-engine passes the field's text on as it is, and that is what the vault holds.
            kind if kind.is_at(ENCRYPTION_KEY) => ("etcdEncryptionKey".to_owned(), true),
            SecretKind::InstalledCertificate | SecretKind::FetchOnly(_) => continue,
        };
        settings.push(Setting { name, field: other.field.clone(), parameter: other_parameter(other), is_declared });
    }
    Ok(settings)
}

fn other_parameter(other: &SecretField) -> Option<Node> {
    match (&other.reference, &other.state) {
        (Some(to), _) => Some(reference(to)),
        (None, SecretState::Known(text)) => Some(value(text.clone())),
        _ => None,
    }
}

fn value(text: Secret) -> Node {
    Node::map([("value", text.into())])
}

fn reference(to: &Reference) -> Node {
    let vault = Node::map([("id", to.vault.to_string().as_str().into())]);
    let mut reference = Node::map([("keyVault", vault), ("secretName", to.secret.name.as_str().into())]);
    if let Some(version) = &to.secret.version {
        *reference.entry("secretVersion") = version.as_str().into();
    }
    Node::map([("reference", reference)])
}

/// A parameters file: a new one, or `existing` with our parameters brought up to date.
pub(crate) fn write(cluster: &Cluster, existing: Option<&[u8]>) -> Result<Secret> {
    let mut document = match existing {
        Some(bytes) => text::decode(bytes)
            .and_then(|text| parse_json(text.expose()))
            .map_err(|error| error.within("the file to merge"))?,
        None => Node::map([
            ("$schema", "https://schema.management.azure.com/schemas/2015-01-01/deploymentParameters.json#".into()),
            ("contentVersion", "1.0.0.0".into()),
            ("parameters", Node::map([])),
        ]),
    };
    let parameters = if document.get("parameters").is_some() { document.entry("parameters") } else { &mut document };
    let is_parameter = |(_, entry): &(String, Node)| entry.get("value").or(entry.get("reference")).is_some();
    if !matches!(parameters, Node::Map(entries) if entries.iter().all(is_parameter)) {
        return Err(Error::new("the file to merge is not an ARM parameters file")
            .hint("give aks-engine's azuredeploy.parameters.json"));
    }
    let (masters, profile) = (cluster.definition.master_count(), &cluster.definition.profile);
    for part in table::stored_parts(masters) {
        *parameters.entry(&table::parameter(part)) = match profile.get(part).and_then(|value| value.reference.as_ref())
        {
            Some(to) => reference(to),
            None => value(profile.content(part)?.to_base64()),
        };
    }
    let spare = table::stored_parts(limits::PEERS).filter(|part| part.entry.master() >= Some(masters));
    spare.for_each(|part| parameters.remove(&table::parameter(part)));
    for Setting { name, parameter, is_declared, .. } in settings(cluster)? {
        // An existing file shows which of these its template declares.
        if let Some(parameter) =
            parameter.filter(|_| if existing.is_some() { parameters.get(&name).is_some() } else { is_declared })
        {
            *parameters.entry(&name) = parameter;
        }
    }
    document.to_json()
}

/// aks-engine writes the bare parameters when told `--no-pretty-print`.
fn parameters_of(document: &Node) -> &Node {
    document.get("parameters").unwrap_or(document)
}

pub(crate) fn read_profile(bytes: &[u8]) -> Result<Profile> {
    let document = parse_json(text::decode(bytes)?.expose())?;
    let parameters = Field::root(parameters_of(&document));
    let mut profile = Profile::default();
    for part in table::stored_parts(Table::MOST_MASTERS) {
        let parameter = parameters.key(&table::parameter(part))?;
        if let Some(bytes) = parameter.key("value")?.base64()? {
            profile.set(Value::from_file(part, bytes.expose()));
        } else if let Some(reference) = read_reference(&parameter)? {
            profile.set(Value::in_vault(part, reference));
        }
    }
    Ok(profile)
}

/// The key or its reference, as an apimodel holds them.
pub(crate) fn read_encryption_key(bytes: &[u8]) -> Result<Option<Node>> {
    let document = parse_json(text::decode(bytes)?.expose())?;
    let parameter = Field::root(parameters_of(&document)).key("etcdEncryptionKey")?;
    Ok(parameter.key("value")?.text()?.map(Node::from).or(read_reference(&parameter)?.as_ref().map(object_for)))
}

fn read_reference(parameter: &Field<'_>) -> Result<Option<Reference>> {
    let reference = parameter.key("reference")?;
    let Some(vault) = reference.at("keyVault.id")?.text()? else { return Ok(None) };
    let (name, version) = (reference.key("secretName")?.text()?, reference.key("secretVersion")?.text()?);
    let parsed = vault.parse().and_then(|vault| Reference::new(vault, name.unwrap_or_default(), version));
    parsed.map(Some).map_err(|error| error.within(&reference.path))
}
