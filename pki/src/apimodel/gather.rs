//! Collecting what already exists of a profile, so that filling it replaces none of it.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::folder::{self, Folder};
use super::{ApiModel, Cluster, OtherSecrets, VaultSource, ca, parameters};
use crate::check::{Finding, Problem, Refusal, refuse_faults};
use crate::definition::{Flaw, NameSet, Profile, Scope, State, Value};
use crate::formats::document::Node;
use crate::formats::secret::SecretManifest;
use crate::formats::{given, is_placeholder};
use crate::plan::{Plan, Settings};
use crate::x509::Authority;
use crate::{Error, Result, Secret};

const APIMODEL: &str = "the apimodel";
const ENCRYPTION_KEY: &str = "encryption key";

/// Certificates and keys from outside the apimodel.
#[derive(Debug)]
pub struct Source {
    name: String,
    profile: Profile,
    /// The key, or the object that refers to it.
    encryption_key: Option<Node>,
    /// Whether it is a CA for a new cluster. Any other source comes from a cluster that exists.
    is_given_ca: bool,
}

impl Source {
    /// Certificates and keys, under a name for messages.
    pub fn new(name: impl Into<String>, profile: Profile, encryption_key: Option<Secret>) -> Self {
        Self { name: name.into(), profile, encryption_key: encryption_key.map(Node::from), is_given_ca: false }
    }

    /// A CA that the user supplies.
    pub fn authority(name: &str, given: &Authority) -> Result<Self> {
        let pair = [Value::chain(ca(), vec![given.certificate().clone()]), Value::key(ca(), given.key().clone())?];
        Ok(Self { is_given_ca: true, ..Self::new(name, pair.into_iter().collect(), None) })
    }

    /// Whether a file of this name, in lower case, is worth giving to [`Self::file`].
    pub fn is_wanted(file_name: &str) -> bool {
        folder::part_like(file_name).is_some() || file_name.ends_with("parameters.json")
    }

    /// One file to recover from: a certificate or key under the name that it has on a node, or ARM parameters.
    pub fn file(path: &str, file_name: &str, bytes: &[u8]) -> Result<Self> {
        Ok(match folder::part_like(file_name) {
            Some(part) => Self::new(path, [Value::from_file(part, bytes)].into_iter().collect(), None),
            None => Self {
                encryption_key: parameters::read_encryption_key(bytes)?,
                ..Self::new(path, parameters::read_profile(bytes)?, None)
            },
        })
    }

    /// The Secrets in a file that are named `PREFIX-ROLE`, as they are exported. There are none in another kind of file.
    pub fn secrets(path: &str, bytes: &[u8]) -> Result<Vec<Self>> {
        let source = |secret: &SecretManifest| {
            let role = secret.name.rsplit('-').next().unwrap_or_default();
            // To pass it over would replace the key that it holds.
            let Some(entry) = folder::part_like(&format!("{role}.crt")).map(|part| part.entry) else {
                let error = Error::new(format!("the Secret \"{}\" is not named for a role", secret.name));
                return Err(error.hint("end its name in its role, as in demo-apiserver, or leave it out"));
            };
            let issuer = entry.issuer().map(|ca| (ca.certificate(), "ca.crt"));
            let parts = [(entry.certificate(), "tls.crt"), (entry.key(), "tls.key")].into_iter().chain(issuer);
            let values =
                parts.filter_map(|(part, name)| Some(Value::from_file(part, secret.entries.get(name)?.expose())));
            Ok(Self::new(format!("{} in {path}", secret.name), values.collect(), None))
        };
        given::secrets(bytes)?.iter().map(source).collect()
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.profile.entries().is_empty()
    }
}

/// An apimodel with everything that exists elsewhere taken into it.
#[derive(Debug)]
pub struct Gathering {
    /// The cluster, with its references read.
    pub cluster: Cluster,
    /// The corrections that were made to the apimodel.
    pub notes: Vec<String>,
    /// Whether anything came from nodes or from loose files, as it does for a cluster that already runs.
    pub is_recovery: bool,
}

impl Gathering {
    /// Takes into `model` what its own folder, `sources` and the output folder hold. Any disagreement stops it.
    pub fn new(
        mut model: ApiModel,
        beside: &Folder,
        mut sources: Vec<Source>,
        output: &Folder,
        vaults: VaultSource<'_>,
        now: Timestamp,
    ) -> Result<Self, Refusal> {
        let mut notes = Vec::new();
        for path in model.quoted_fields() {
            model.unquote(path)?;
            notes.push(format!("Removed the quotes around {path}, which aks-engine would reject."));
        }
        let mut cluster = Cluster::new(model)?;
        let came_with_leaves = cluster.definition.profile.has_leaves();
        // Files that lie beside an apimodel without certificates need not be its own.
        if came_with_leaves {
            cluster.take_over_files(beside)?;
        }
        let mut findings = Vec::new();
        for source in &sources {
            findings.extend(take_encryption_key(&mut cluster, source, &mut notes, vaults, now)?);
        }
        let has_recovered = sources.iter().any(|source| !source.is_given_ca);
        let in_the_way =
            |error: Error| error.within("the output folder").hint("restore that file, or write to another folder");
        if let Some(earlier) = output.apimodel().map_err(in_the_way)? {
            let name = format!("the output folder's {}", folder::APIMODEL);
            // A second run with the same input keeps the key that the first one made.
            if let Some(key) = earlier.encryption_key().filter(|_| cluster.model.lacks_encryption_key() == Ok(true)) {
                cluster.model.set_etcd_encryption_key(key);
            }
            cluster.resolve_encryption_keys(&earlier, vaults, now);
            let lost = cluster.encryption_key_lost_from(&earlier)?;
            findings.extend(lost.map(|field| conflict(ENCRYPTION_KEY, APIMODEL, &name).in_field(field)));
            sources.push(Source::new(name, earlier.profile().map_err(in_the_way)?, None));
        }
        let loose = output.files_of(&cluster);
        let has_other_leaves = came_with_leaves || sources.iter().any(|source| source.profile.has_leaves());
        let is_recovery = has_recovered || (loose.has_leaves() && !has_other_leaves);
        sources.push(Source::new("the output folder", loose, None));

        let mut origins = BTreeMap::new();
        for source in &sources {
            cluster.resolve(&Scope::All, OtherSecrets::None, vaults, now);
            let profile = &mut cluster.definition.profile;
            for value in source.profile.values() {
                let first = profile.get(value.part()).map_or(source.name.as_str(), |_| APIMODEL);
                findings.extend(take(profile, value, &source.name, origins.entry(value.part()).or_insert(first)));
            }
        }
        cluster.resolve(&Scope::All, OtherSecrets::None, vaults, now);
        findings.extend(output.findings(&cluster).into_iter().filter(|finding| finding.field.is_none()));
        refuse_faults(findings)?;
        notes.extend(settle_first_address(&mut cluster, came_with_leaves)?);
        if cluster.model.lacks_encryption_key()? && !is_recovery && !cluster.definition.profile.has_leaves() {
            cluster.model.generate_encryption_key()?;
            notes.push(
                "Generated etcdEncryptionKey. Keep it: without this key the cluster cannot decrypt its Secrets."
                    .to_owned(),
            );
        }
        Ok(Self { cluster, notes, is_recovery })
    }

    /// The plan that issues what is still missing.
    pub fn plan(&self, settings: Settings) -> Result<Plan, Refusal> {
        let plan = if self.is_recovery { Plan::recover } else { Plan::fill };
        plan(self.cluster.definition.clone(), settings)
    }
}

impl Cluster {
    /// Fills the apimodel's empty fields from its folder's files, so that no key there is replaced.
    pub fn take_over_files(&mut self, folder: &Folder) -> Result<(), Refusal> {
        let (files, mut findings) = (folder.files_of(self), Vec::new());
        let profile = &mut self.definition.profile;
        for file in files.values() {
            let part = file.part();
            let certified = profile.certificate(part.entry).map(|certificate| certificate.public_key());
            let is_right_key = part.is_key() && files.key(part.entry).map(|key| key.public_key()) == certified;
            match (profile.get(part), file.state()) {
                (None, State::Ready(_)) => profile.set(file.clone()),
                (None, State::Flawed(Flaw::Unreadable(error))) if part.is_key() => {
                    let problem = Problem::Unusable {
                        holder: format!("the field is empty, and {}", part.file_name()),
                        error: error.clone(),
                    };
                    let remedy = "restore that file as plain PEM, or move it away if its key is no longer wanted";
                    findings.push(Finding::from(problem).remedy(remedy).at(part));
                }
                (Some(held), State::Ready(pem)) if is_right_key && held.pem().is_some_and(|held| held != pem) => {
                    let remedy = "empty this field and run it again, which takes the file's key";
                    findings.push(Finding::from(Problem::RightKeyInFile { part }).remedy(remedy).at(part));
                }
                _ => {}
            }
        }
        refuse_faults(findings).map(drop)
    }
}

fn take_encryption_key(
    cluster: &mut Cluster,
    source: &Source,
    notes: &mut Vec<String>,
    vaults: VaultSource<'_>,
    now: Timestamp,
) -> Result<Option<Finding>, Refusal> {
    let offered = source.encryption_key.clone().filter(|key| !key.as_str().is_some_and(is_placeholder));
    let (field, Some(offered)) = (cluster.model.etcd_encryption_key()?, offered) else { return Ok(None) };
    if field.is_in_vault() || field.text()?.is_some_and(|held| !is_placeholder(held)) {
        let mut theirs = cluster.model.clone();
        theirs.set_etcd_encryption_key(offered);
        cluster.resolve_encryption_keys(&theirs, vaults, now);
        let lost = cluster.encryption_key_lost_from(&theirs)?;
        return Ok(lost.map(|field| conflict(ENCRYPTION_KEY, APIMODEL, &source.name).in_field(field)));
    }
    notes.push(format!("Recovered {} from {}.", field.path, source.name));
    cluster.model.set_etcd_encryption_key(offered);
    Ok(None)
}

fn conflict(what: &str, first: &str, second: &str) -> Finding {
    Problem::SourcesDiffer { what: what.to_owned(), first: first.to_owned(), second: second.to_owned() }.into()
}

/// Takes a value that the profile lacks. `origin` is where the one that it has came from.
fn take(profile: &mut Profile, offered: &Value, source: &str, origin: &str) -> Option<Finding> {
    let part = offered.part();
    let unusable = |error| Problem::Unusable { holder: format!("{} in {source}", part.file_name()), error }.into();
    let finding: Finding = match (profile.get(part), offered.state()) {
        (_, State::Flawed(Flaw::Unreadable(error))) => unusable(error.clone()),
        (_, State::Flawed(_)) => unusable(Error::new("a placeholder, base64 or a broken reference")),
        (None, _) => {
            profile.set(offered.clone());
            return None;
        }
        // The same value, in place of a reference that ARM would deliver broken.
        (Some(held), _) if held.wrong_form.is_some() && profile.agrees_with(offered) => {
            profile.set(offered.clone());
            return None;
        }
        // One that is unread or unusable is reported by the check that follows.
        (Some(held), _) if held.pem().is_none() || profile.agrees_with(offered) => return None,
        _ => conflict(&part.file_name(), origin, source),
    };
    Some(finding.at(part))
}

/// `generate` overwrites the first master's address and `upgrade` keeps it. So the field is believed only for a cluster
/// whose certificates have that address, and is corrected for a new one.
fn settle_first_address(cluster: &mut Cluster, came_with_leaves: bool) -> Result<Option<String>> {
    let (as_given, definition) = (cluster.model.addresses(true)?, &cluster.definition);
    let addresses = as_given.names().all_addresses;
    let is_shared_server = |set| matches!(set, NameSet::ApiServer | NameSet::EveryMaster);
    let servers =
        definition.entries().filter(|entry| entry.leaf().is_some_and(|leaf| is_shared_server(leaf.required_names)));
    let is_confirmed = servers
        .filter_map(|entry| definition.profile.certificate(entry))
        .any(|certificate| addresses.iter().all(|address| certificate.covers(&address.name)));
    let disputed = cluster.model.disputed_address()?;
    let disputed =
        disputed.filter(|disputed| as_given.masters()[0] != disputed.given || !(came_with_leaves || is_confirmed));
    let note = disputed.map(|disputed| {
        cluster.model.set_first_address(disputed.computed);
        format!(
            "Corrected masterProfile.firstConsecutiveStaticIP from {} to {}, which is what aks-engine will use.",
            disputed.given, disputed.computed
        )
    });
    cluster.addresses = cluster.model.addresses(true)?;
    cluster.definition.names = cluster.addresses.names();
    Ok(note)
}
