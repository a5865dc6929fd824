//! The apimodel, read and changed without disturbing the rest.

use std::collections::HashMap;

use super::table::{self, PROFILE};
use crate::definition::{EntryPart, Profile, Value};
use crate::formats::document::{self, Field, Node};
use crate::x509::Name;
use crate::{Error, Result, Secret, limits, text};

/// An apimodel, with its order, spelling and numbers as they were written.
#[derive(Clone, Debug, PartialEq)]
pub struct ApiModel(pub(super) Node);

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
        let read = || Self::from_document(document::parse_json(text::view(bytes)?.expose())?);
        read().map_err(|error| crate::formats::content::wrong_kind(bytes).unwrap_or(error))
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
            *self.0.entry("location") = crate::azure::region::normalize(location).as_str().into();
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
    pub(crate) fn redacted(&self) -> Result<(String, Vec<String>)> {
        let mut copy = [self.0.clone()];
        let fields = crate::formats::redact::hide_secrets(&mut copy)?;
        Ok((copy[0].to_json()?.expose().clone(), fields))
    }

    /// A field under `properties`, which messages leave out of its name.
    pub(crate) fn field(&self, path: &str) -> Result<Field<'_>> {
        Field { path: String::new(), node: self.0.get("properties") }.at(path)
    }

    pub(super) fn properties(&self) -> &Node {
        self.0.get("properties").expect("an apimodel is made only of a document that has them")
    }

    pub(super) fn entry(&mut self, path: &str) -> &mut Node {
        path.split('.').fold(self.0.entry("properties"), Node::entry)
    }

    fn master_entry(&mut self, key: &str) -> &mut Node {
        self.entry("masterProfile").entry(key)
    }

    pub(super) fn profile(&self) -> Result<Profile> {
        let mut profile = Profile::default();
        for part in table::stored_parts(1) {
            let field = self.field(PROFILE)?.key(&table::profile_key(part))?;
            let listed = if part.entry.master().is_some() { field.items()? } else { vec![field.clone()] };
            if listed.len() > limits::PEERS {
                return Err(Error::past_limit(limits::PEERS, "entries").within(field.path));
            }
            for (index, field) in listed.iter().enumerate() {
                let part = EntryPart { entry: part.entry.on_master(index), ..part };
                profile.set(Value::from_field(part, field.text()?.unwrap_or_default()));
            }
        }
        Ok(profile)
    }

    /// A copy that holds `profile`. A field whose value is of no use stays as it was written.
    pub(super) fn with_profile(&self, profile: &Profile) -> Self {
        let mut copy = self.clone();
        for value in profile.values() {
            let reference = value.reference.as_ref().map(|reference| reference.to_string().as_str().into());
            if let Some(text) = reference.or_else(|| Some(value.pem()?.content().expose().into())) {
                table::set_part(copy.entry(PROFILE), value.part(), text);
            }
        }
        for part in
            table::stored_parts(1).filter(|part| part.entry.master().is_some() && profile.masters_listed(*part) > 0)
        {
            copy.entry(PROFILE).entry(&table::profile_key(part)).items().truncate(profile.masters_listed(part));
        }
        copy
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
