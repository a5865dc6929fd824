//! The apimodel: aks-engine's definition of a cluster, read and changed without disturbing the rest.

mod cloud;
mod layout;
mod secrets;

use std::collections::HashMap;

pub(crate) use secrets::{Other, OtherKind, Value};

use crate::formats::document::{self, Field, Node};
use crate::profile::{Part, Place, Profile, Role, Slot};
use crate::x509::Name;
use crate::{Error, Result, Secret, limits, text};

/// An apimodel, with its order, spelling and numbers as they were written.
#[derive(Clone, Debug, PartialEq)]
pub struct ApiModel(Node);

/// Settings that override or fill in an apimodel's own.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// `masterProfile.dnsPrefix`.
    pub dns_prefix: Option<String>,
    /// `location`.
    pub location: Option<String>,
    /// `masterProfile.count`.
    pub masters: Option<u32>,
    /// Added to `masterProfile.subjectAltNames`.
    pub names: Vec<Name>,
}

impl ApiModel {
    /// Reads an apimodel's JSON.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::from_document(document::parse_json(text::view(bytes)?.expose())?)
    }

    pub(crate) fn from_document(document: Node) -> Result<Self> {
        if !matches!(document.get("properties"), Some(Node::Map(_))) {
            return Err(Error::new("it is not an apimodel: it has no \"properties\" object"));
        }
        refuse_repeated_keys(&document, "")?;
        Ok(Self(document))
    }

    /// A small cluster of three masters, whose SSH key `aks-engine deploy` fills in.
    pub fn starter() -> Self {
        Self::parse(include_bytes!("starter.json")).expect("the starter is valid")
    }

    /// Sets the fields that `overrides` give.
    pub fn apply(&mut self, overrides: &Overrides) -> Result<()> {
        let listed = self.extra_names()?;
        if let Some(location) = &overrides.location {
            *self.0.entry("location") = crate::cluster::region::normalize(location).as_str().into();
        }
        if let Some(prefix) = &overrides.dns_prefix {
            *self.master_entry("dnsPrefix") = prefix.as_str().into();
        }
        if let Some(count) = overrides.masters {
            *self.master_entry("count") = Node::Literal(count.to_string());
        }
        let mut seen: std::collections::HashSet<String> =
            listed.iter().map(|name| name.to_string().to_lowercase()).collect();
        for name in overrides.names.iter().map(Name::to_string).filter(|name| seen.insert(name.to_lowercase())) {
            self.master_entry("subjectAltNames").items().push(name.as_str().into());
        }
        Ok(())
    }

    /// The JSON, in UTF-8.
    pub fn to_json(&self) -> Result<Secret> {
        self.0.to_json()
    }

    /// The JSON without its secrets, and the fields that held them.
    pub(crate) fn redacted(&self) -> Result<(Secret, Vec<String>)> {
        let mut copy = [self.0.clone()];
        let fields = crate::formats::redact::hide_secrets(&mut copy)?;
        Ok((copy[0].to_json()?, fields))
    }

    /// A field under `properties`, which messages leave out of its name.
    pub(crate) fn field(&self, path: &str) -> Result<Field<'_>> {
        Field { path: String::new(), node: self.0.get("properties") }.at(path)
    }

    fn entry(&mut self, path: &str) -> &mut Node {
        path.split('.').fold(self.0.entry("properties"), Node::entry)
    }

    fn master_entry(&mut self, key: &str) -> &mut Node {
        self.entry("masterProfile").entry(key)
    }

    pub(crate) fn profile(&self) -> Result<Profile> {
        let mut profile = Profile::default();
        let fields = self.field("certificateProfile")?;
        let mut read = |place: Place, field: &Field<'_>| {
            profile.set(place, Slot::from_field(field.text()?.unwrap_or_default(), place.part));
            Result::<()>::Ok(())
        };
        for place in Place::all(0) {
            read(place, &fields.key(&place.key_name())?)?;
        }
        for part in [Part::Certificate, Part::Key] {
            let list = fields.key(&Place { role: Role::EtcdPeer(0), part }.key_name())?;
            let entries = list.items()?;
            if entries.len() > limits::PEERS {
                return Err(list.wrong(format!("it is past the limit of {} entries", limits::PEERS)));
            }
            for (index, entry) in entries.iter().enumerate() {
                read(Place { role: Role::EtcdPeer(index), part }, entry)?;
            }
        }
        Ok(profile)
    }

    pub(crate) fn set_place(&mut self, place: Place, text: Secret) {
        let field = self.entry("certificateProfile").entry(&place.key_name());
        match place.role.peer_index() {
            None => *field = text.into(),
            Some(index) => {
                let entries = field.items();
                entries.resize(entries.len().max(index + 1), "".into());
                entries[index] = text.into();
            }
        }
    }

    pub(crate) fn keep_peers(&mut self, count: usize) {
        for place in Role::EtcdPeer(0).places() {
            self.entry("certificateProfile").entry(&place.key_name()).items().truncate(count);
        }
    }
}

/// Go would silently take the last of two keys that differ only in case. In a map of the user's own, case counts.
fn refuse_repeated_keys(node: &Node, key: &str) -> Result<()> {
    const FREE_MAPS: [&str; 3] = ["customNodeLabels", "customVMTags", "config"];
    let is_free = FREE_MAPS.iter().any(|name| key.eq_ignore_ascii_case(name));
    let mut seen = HashMap::new();
    for (name, value) in node.entries() {
        if let Some(first) = seen.insert(if is_free { name.clone() } else { name.to_lowercase() }, name) {
            let error = Error::new(format!("\"{first}\" and \"{name}\" are the same key to aks-engine"))
                .hint("remove one of them");
            return Err(error.within(if key.is_empty() { "the top level" } else { key }));
        }
        refuse_repeated_keys(value, name)?;
    }
    match node {
        Node::List(items) => items.iter().try_for_each(|item| refuse_repeated_keys(item, key)),
        _ => Ok(()),
    }
}
