//! ARM parameters, and the bare profile that `aks-engine rotate-certs` reads.

use crate::apimodel::{Other, OtherKind, Value};
use crate::definition::Definition;
use crate::formats::document::{Node, parse_json};
use crate::formats::reference::Reference;
use crate::profile::{Place, Role};
use crate::{Error, Result, Secret, limits, text};

/// A parameter outside the profile, with the apimodel's field that it comes from.
pub(crate) struct Setting {
    name: String,
    pub(crate) field: String,
    parameter: Option<Node>,
    /// Whether aks-engine's template would declare it. ARM refuses any other.
    pub(crate) is_declared: bool,
}

pub(crate) fn settings(definition: &Definition) -> Result<Vec<Setting>> {
    let model = &definition.model;
    let has_principal = model.uses_service_principal()?;
    let mut settings = Vec::new();
    let client_id = model.field("servicePrincipalProfile.clientId")?;
    for (name, field, is_declared) in [
        ("etcdEncryptionKey", model.etcd_encryption_key()?, true),
        ("servicePrincipalClientId", client_id, has_principal),
    ] {
        let parameter = field.text()?.map(|text| value(text.into()));
        settings.push(Setting { name: name.to_owned(), field: field.path, parameter, is_declared });
    }
    for other in &definition.others {
        let (name, is_declared) = match &other.kind {
            OtherKind::ServicePrincipal => ("servicePrincipalClientSecret".to_owned(), has_principal),
            OtherKind::WindowsPassword => ("windowsAdminPassword".to_owned(), model.has_windows_pool()?),
            OtherKind::Extension { name, .. } => (format!("{name}Parameters"), true),
            OtherKind::InstalledCertificate => continue,
        };
        settings.push(Setting { name, field: other.field.clone(), parameter: other_parameter(other), is_declared });
    }
    Ok(settings)
}

fn other_parameter(other: &Other) -> Option<Node> {
    match (&other.reference, &other.value) {
        (Some(to), _) => Some(reference(to)),
        (None, Value::Known(text)) => Some(value(text.clone())),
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
pub(crate) fn parameters(definition: &Definition, existing: Option<&[u8]>) -> Result<Secret> {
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
    let masters = definition.cluster.master_count();
    for place in Place::all(masters) {
        *parameters.entry(&place.parameter()) = match &definition.profile.slot(place).reference {
            Some(to) => reference(to),
            None => value(text::to_base64(super::pem(definition, place)?.expose())),
        };
    }
    (masters..limits::PEERS)
        .flat_map(|index| Role::EtcdPeer(index).places())
        .for_each(|spare| parameters.remove(&spare.parameter()));
    for Setting { name, parameter, is_declared, .. } in settings(definition)? {
        // An existing file shows which of these its template declares.
        if let Some(parameter) =
            parameter.filter(|_| if existing.is_some() { parameters.get(&name).is_some() } else { is_declared })
        {
            *parameters.entry(&name) = parameter;
        }
    }
    document.to_json()
}

pub(crate) fn certificate_profile(definition: &Definition) -> Result<Secret> {
    let mut profile = Node::map([]);
    for place in Place::all(definition.cluster.master_count()) {
        let (field, pem) = (profile.entry(&place.key_name()), super::pem(definition, place)?.clone().into());
        if place.role.peer_index().is_some() { field.items().push(pem) } else { *field = pem }
    }
    profile.to_json()
}
