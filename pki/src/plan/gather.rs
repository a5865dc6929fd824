//! Collecting what already exists of a profile, so that `init` replaces none of it.

use jiff::Timestamp;

use crate::apimodel::ApiModel;
use crate::check::{Code, Finding, Stop};
use crate::definition::{Definition, Needs, VaultSource};
use crate::folder::{self, Folder};
use crate::formats::is_placeholder;
use crate::manifest::parameters;
use crate::profile::{Content, Flaw, Material, Part, Place, Profile, Role, Slot};
use crate::x509::Authority;
use crate::{Error, Result, Secret};

/// Certificates and keys from outside the apimodel.
#[derive(Debug)]
pub struct Source {
    name: String,
    profile: Profile,
    encryption_key: Option<Secret>,
}

impl Source {
    fn new(name: impl Into<String>, profile: Profile) -> Self {
        Self { name: name.into(), profile, encryption_key: None }
    }

    /// A CA that the user supplies.
    pub fn authority(authority: Authority) -> Result<Self> {
        let mut profile = Profile::default();
        profile.set(Role::Ca.certificate(), Material::of_certificates(vec![authority.certificate]).into());
        profile.set(Role::Ca.key(), Material::of_key(authority.key)?.into());
        Ok(Self::new("--ca-cert", profile))
    }

    /// One file to recover from: a certificate or key under the name that it has on a node, or ARM parameters.
    pub fn file(path: &str, file_name: &str, bytes: &[u8]) -> Result<Self> {
        Ok(match folder::place_like(file_name) {
            Some(place) => Self::new(path, Profile::from_files(|name| (name == place.file_name()).then_some(bytes))),
            None => Self {
                encryption_key: parameters::read_encryption_key(bytes)?,
                ..Self::new(path, parameters::read_profile(bytes)?)
            },
        })
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.profile.roles().is_empty()
    }
}

/// The input of `init`, with everything that exists elsewhere taken into it.
#[derive(Debug)]
pub struct Gathering {
    /// The cluster, with its references read.
    pub definition: Definition,
    /// The corrections that were made to the apimodel.
    pub notes: Vec<String>,
    /// Whether leaves came from anywhere but an apimodel, as they do for a cluster that already runs.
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
    ) -> Result<Self, Stop> {
        let mut notes = Vec::new();
        for path in model.quoted_fields() {
            model.unquote(path)?;
            notes.push(format!("Removed the quotes around {path}, which aks-engine would reject."));
        }
        let mut definition = Definition::new(model)?;
        let came_with_leaves = definition.has_leaves();
        // Files that lie beside an apimodel without certificates need not be its own.
        if came_with_leaves {
            take_over_files(&mut definition, beside)?;
        }
        let mut findings = Vec::new();
        for source in &sources {
            findings.extend(take_encryption_key(&mut definition.model, source, &mut notes)?);
        }
        let has_leaf_files = sources.iter().any(|source| source.profile.has_leaves());
        let in_the_way =
            |error: Error| error.within("the output folder").hint("restore that file, or write to another folder");
        if let Some(earlier) = output.apimodel().map_err(in_the_way)? {
            let lost_key = |field| {
                conflict(
                    "the output folder's apimodel has an encryption key that the input lacks",
                    "another key or none",
                )
                .in_field(field)
            };
            findings.extend(earlier.encryption_key_lost_in(&definition.model).map(lost_key));
            sources.push(Source::new(
                format!("the output folder's {}", folder::APIMODEL),
                earlier.profile().map_err(in_the_way)?,
            ));
        }
        let loose = own_files(output, &definition);
        let is_recovery = has_leaf_files
            || (loose.has_leaves() && !came_with_leaves && !sources.iter().any(|source| source.profile.has_leaves()));
        sources.push(Source::new("the output folder", loose));
        let mut origins = std::collections::BTreeMap::new();
        for source in &sources {
            definition.resolve(&Needs::profile(), vaults, now);
            for (place, slot) in source.profile.slots().filter(|(_, slot)| !slot.is_empty()) {
                let origin: &String = origins.entry(place).or_insert_with(|| {
                    if definition.profile.slot(place).is_empty() {
                        source.name.clone()
                    } else {
                        "the apimodel".to_owned()
                    }
                });
                findings.extend(take(&mut definition, place, slot, &source.name, origin));
            }
        }
        definition.resolve(&Needs::profile(), vaults, now);
        findings.extend(output.findings(&definition).into_iter().filter(|finding| finding.field.is_none()));
        Stop::unless_sound(findings)?;
        notes.extend(settle_first_address(&mut definition, came_with_leaves)?);
        let encrypts =
            definition.model.field("orchestratorProfile.kubernetesConfig.enableDataEncryptionAtRest")?.flag()?
                == Some(true);
        if is_recovery && encrypts && definition.model.etcd_encryption_key()?.text()?.is_none() {
            notes.push("etcdEncryptionKey was not recovered. Copy it from a master's /etc/kubernetes/encryption-config.yaml, or aks-engine will make another.".to_owned());
        }
        Ok(Self { definition, notes, is_recovery })
    }
}

/// A file of a master that is gone stays where it is, and is none of this profile's business.
fn own_files(folder: &Folder, definition: &Definition) -> Profile {
    let mut files = folder.loose_profile();
    files.keep_peers(definition.cluster.master_count());
    files
}

/// Fills the apimodel's empty places from its folder's files, so that no key there is replaced.
pub fn take_over_files(definition: &mut Definition, folder: &Folder) -> Result<(), Stop> {
    let mut findings = Vec::new();
    for (place, file) in own_files(folder, definition).slots() {
        let is_lacking = definition.profile.slot(place).is_empty();
        let material = match &file.content {
            Content::Material(material) => material,
            Content::Flawed(Flaw::Unreadable(error)) if is_lacking && place.part == Part::Key => {
                let message = format!("the field is empty, and {} cannot be used", place.file_name());
                let next = "restore that file as plain PEM, or move it away if its key is no longer wanted";
                findings.push(Finding::from_error(Code::InvalidValue, message, error).next(next).at(place));
                continue;
            }
            _ => continue,
        };
        let certified = definition.profile.certificate(place.role).map(|certificate| certificate.public_key());
        let is_right_key = place.part == Part::Key && material.key.as_ref().map(|key| key.public_key()) == certified;
        if is_lacking {
            definition.store(place, file.clone());
        } else if is_right_key
            && definition.profile.material(place).is_some()
            && !file.agrees_with(definition.profile.slot(place))
        {
            let message = format!("the apimodel's key is wrong, and {} holds the right one", place.file_name());
            findings.push(
                conflict(&message, "two different values")
                    .next("empty this field and run it again, which takes the file's key")
                    .at(place),
            );
        }
    }
    Stop::unless_sound(findings).map(drop)
}

fn take_encryption_key(model: &mut ApiModel, source: &Source, notes: &mut Vec<String>) -> Result<Option<Finding>> {
    let offered = source.encryption_key.as_ref().filter(|key| !is_placeholder(key.expose()));
    let (field, Some(offered)) = (model.etcd_encryption_key()?, offered) else { return Ok(None) };
    if let Some(held) = field.text()?.filter(|held| !is_placeholder(held)) {
        let differs =
            conflict(&format!("{} has another encryption key than the apimodel", source.name), "two different values");
        return Ok((held != offered.expose()).then(|| differs.in_field(field.path)));
    }
    notes.push(format!("Recovered {} from {}.", field.path, source.name));
    model.set_etcd_encryption_key(offered.clone());
    Ok(None)
}

fn conflict(message: &str, found: &str) -> Finding {
    Finding::new(Code::Conflict, message, found)
}

fn take(definition: &mut Definition, place: Place, offered: &Slot, source: &str, origin: &str) -> Option<Finding> {
    let held = definition.profile.slot(place);
    let finding = match (&held.content, &offered.content) {
        (_, Content::Flawed(Flaw::Unreadable(error))) => {
            Finding::from_error(Code::InvalidValue, format!("{} in {source} cannot be used", place.file_name()), error)
        }
        (_, Content::Flawed(_)) => Finding::new(
            Code::InvalidValue,
            format!("the value in {source} cannot be used"),
            "a placeholder, base64 or a broken reference",
        ),
        (Content::Empty, _) => {
            definition.store(place, offered.clone());
            return None;
        }
        // Those are reported by the check that follows.
        (Content::Pending(_) | Content::Flawed(_), _) => return None,
        _ if held.agrees_with(offered) => return None,
        _ => conflict(&format!("{source} has another {} than {origin}", place.file_name()), "two different values"),
    };
    Some(finding.at(place))
}

/// `generate` overwrites the first master's address and `upgrade` keeps it. So the field is believed only for a cluster
/// whose certificates bear it out, and is corrected for a new one.
fn settle_first_address(definition: &mut Definition, came_with_leaves: bool) -> Result<Option<String>> {
    let as_given = definition.model.cluster(true)?;
    let is_borne_out = [Role::ApiServer, Role::EtcdServer]
        .into_iter()
        .filter_map(|role| definition.profile.certificate(role))
        .any(|certificate| as_given.addresses().iter().all(|needed| certificate.covers(&needed.name)));
    let disputed = definition.model.disputed_address()?;
    let disputed = disputed
        .filter(|disputed| as_given.masters.addresses[0] != disputed.given || !(came_with_leaves || is_borne_out));
    let note = disputed.map(|disputed| {
        definition.model.set_first_address(disputed.computed);
        format!(
            "Corrected masterProfile.firstConsecutiveStaticIP from {} to {}, which is what aks-engine will use.",
            disputed.given, disputed.computed
        )
    });
    definition.cluster = definition.model.cluster(true)?;
    Ok(note)
}
