//! Storing a cluster's secrets in a vault.

use jiff::Timestamp;

use crate::apimodel::{OtherKind, Value};
use crate::azure::{Cause, Failure};
use crate::azure::{Stored, VALUE_CHARACTERS, Vaults};
use crate::check::{self, Checker, Code, Finding, Severity, Stop, vault_findings};
use crate::definition::{Definition, Needs};
use crate::formats::reference::{Reference, SecretId, VaultId};
use crate::profile::{Part, Place, Profile, Role, Slot};
use crate::x509::{Pool, Trust, VerifyOptions};
use crate::{Error, Result, Secret, text};

/// How a secret compares with what the vault holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The vault has no secret of that name.
    New,
    /// It gets a new version.
    Changed,
    /// The latest version is this value already.
    Unchanged,
}

/// One secret to store.
#[derive(Debug)]
pub struct Entry {
    /// The apimodel's field.
    pub field: String,
    /// How it compares with the vault's.
    pub state: State,
    holder: Holder,
    reference: Reference,
    value: Secret,
}

#[derive(Debug)]
enum Holder {
    Profile(Place),
    Other(OtherKind),
}

impl Entry {
    /// The secret's name.
    pub fn name(&self) -> &str {
        &self.reference.secret.name
    }
}

/// What is to be stored.
#[derive(Debug)]
pub struct Push {
    /// One entry for each secret that is not in a vault yet.
    pub entries: Vec<Entry>,
    /// What is worth knowing about the cluster.
    pub warnings: Vec<Finding>,
    definition: Definition,
    /// Where this cluster's CA certificate would be in the vault.
    ca_name: Reference,
}

impl Push {
    /// Checks a definition whose profile has been resolved, and lists its secrets. Sound references stay as they are.
    pub fn new(definition: Definition, vault: &VaultId, at: Timestamp) -> Result<Self, Stop> {
        let mut findings = Checker::plain(at).needed(&definition, &Needs::profile());
        let is_pushed =
            |finding: &Finding| definition.others.iter().any(|other| Some(&other.field) == finding.field.as_ref());
        let settings = check::secret_findings(&definition).into_iter();
        findings.extend(
            settings.map(|finding| if is_pushed(&finding) { finding } else { finding.severity(Severity::Warning) }),
        );
        let warnings = Stop::unless_sound(findings)?;
        let mut entries = Vec::new();
        let mut add = |holder, field: String, name: String, value: Secret| {
            if value.expose().len() > VALUE_CHARACTERS {
                return Err(
                    Error::new(format!("it is past Key Vault's limit of {VALUE_CHARACTERS} characters")).within(field)
                );
            }
            let reference = name_in(vault, &definition, &name)?;
            entries.push(Entry { field, state: State::New, holder, reference, value });
            Ok(())
        };
        for (place, slot) in definition.profile.slots() {
            if let Some(material) = definition
                .profile
                .material(place)
                .filter(|material| slot.reference.is_none() || material.undeliverable.is_some())
            {
                add(Holder::Profile(place), place.field(), place.parameter(), text::to_base64(material.text.expose()))?;
            }
        }
        for other in definition.others.iter().filter(|other| other.reference.is_none()) {
            let (name, Value::Known(value)) = (other.kind.secret_name(), &other.value) else { continue };
            name.map_or(Ok(()), |name| {
                add(Holder::Other(other.kind.clone()), other.field.clone(), name, value.clone())
            })?;
        }
        let ca_name = name_in(vault, &definition, &Role::Ca.certificate().parameter())?;
        Ok(Self { entries, warnings, definition, ca_name })
    }

    /// The findings for a vault that could not be signed in to.
    pub fn unreachable(&self, failure: &Failure) -> Stop {
        let failures = self
            .entries
            .iter()
            .map(|entry| (Some(entry.field.clone()), entry.reference.secret.clone(), failure.clone()));
        Stop::Findings(vault_findings(failures.collect(), "write"))
    }

    /// Learns what the vault holds. Unless `force` is given, it refuses to supersede the secrets of another CA.
    pub fn compare(&mut self, vaults: &Vaults, force: bool, at: Timestamp) -> Result<(), Stop> {
        if !force {
            Stop::unless_sound(self.keys_from_other_vaults())?;
        }
        let names = self.entries.iter().map(|entry| &entry.reference).chain([&self.ca_name]);
        let mut results = vaults.get_all(&names.map(|reference| &reference.secret).collect::<Vec<_>>());
        let (mut failures, mut theirs) = (Vec::new(), Profile::default());
        // It shows whose the names are, even when our own CA lives elsewhere.
        if let Some(Ok(stored)) = results.pop().filter(|_| !self.entries.is_empty()) {
            let place = Role::Ca.certificate();
            theirs.set(place, Slot::from(self.ca_name.clone()).with_stored(&stored.value, place));
        }
        for (entry, result) in self.entries.iter_mut().zip(results) {
            match result {
                Ok(stored) => {
                    if let Holder::Profile(place) = entry.holder {
                        theirs.set(place, Slot::from(entry.reference.clone()).with_stored(&stored.value, place));
                    }
                    let version =
                        stored.version.clone().filter(|_| stored.value_at(at).is_ok_and(|value| value == entry.value));
                    entry.state = if version.is_some() { State::Unchanged } else { State::Changed };
                    entry.reference.secret.version = version;
                }
                Err(failure) if failure.cause == Cause::Missing => {}
                Err(failure) if failure.cause == Cause::Disabled && force => entry.state = State::Changed,
                Err(failure) => failures.push((Some(entry.field.clone()), entry.reference.secret.clone(), failure)),
            }
        }
        Stop::unless_sound(vault_findings(failures, "read"))?;
        match self.sign_of_another_ca(&theirs, at) {
            Some(place) if !force => Err(Stop::Findings(vec![
                Finding::new(
                    Code::Conflict,
                    "the vault holds the secrets of another CA under these names",
                    format!("another CA's {}", place.file_name()),
                )
                .expected("this cluster's own secrets, or none")
                .next("use another vault or dnsPrefix, or pass --force to add new versions; the old versions stay")
                .at(place),
            ])),
            _ => Ok(()),
        }
    }

    /// Another vault may have stricter access than this one, so its keys are not copied unasked.
    fn keys_from_other_vaults(&self) -> Vec<Finding> {
        let copied = |entry: &Entry| {
            let Holder::Profile(place @ Place { part: Part::Key, .. }) = entry.holder else { return None };
            let source = &self.definition.profile.slot(place).reference.as_ref()?.secret;
            let message = format!(
                "{source} is in a form that ARM would break, and storing it anew would copy the key to another vault"
            );
            let finding =
                Finding::new(Code::SecretEncoding, message, self.definition.profile.material(place)?.undeliverable?);
            (!source.vault.eq_ignore_ascii_case(&entry.reference.secret.vault))
                .then(|| finding.next("pass --force to copy it, or push to its own vault").at(place))
        };
        self.entries.iter().filter_map(copied).collect()
    }

    fn sign_of_another_ca(&self, theirs: &Profile, at: Timestamp) -> Option<Place> {
        let ca = self.definition.profile.certificate(Role::Ca)?;
        let has_their_ca = theirs.roles().contains(&Role::Ca);
        let trust = Trust::new(std::slice::from_ref(ca));
        let options = VerifyOptions { at, purposes: &[], revocation_lists: &[] };
        theirs.slots().map(|(place, _)| place).find(|place| match (place.role, place.part, theirs.chain(place.role)) {
            (Role::Ca, Part::Key, _) => theirs.key(Role::Ca).is_none_or(|key| key.public_key() != ca.public_key()),
            (Role::Ca, Part::Certificate, chain) => {
                chain.first().is_none_or(|other| other.public_key() != ca.public_key())
            }
            (_, Part::Certificate, chain @ [leaf, ..]) => {
                !has_their_ca && !trust.verify(leaf, &[&Pool::new(chain)], options).anchored
            }
            _ => false,
        })
    }

    /// Stores what is new or changed, and reads it back.
    pub fn store(&mut self, vaults: &Vaults) -> Result<(), Stop> {
        let mut due: Vec<&mut Entry> =
            self.entries.iter_mut().filter(|entry| entry.state != State::Unchanged).collect();
        let written =
            vaults.put_all(&due.iter().map(|entry| (&entry.reference.secret, &entry.value)).collect::<Vec<_>>());
        confirm(&mut due, written, "write")?;
        let read = vaults.get_all(&due.iter().map(|entry| &entry.reference.secret).collect::<Vec<&SecretId>>());
        confirm(&mut due, read, "read back")
    }

    /// The apimodel with a reference for each entry, and the fields that still hold a secret.
    pub fn apimodel(&self) -> Result<(Secret, Vec<String>)> {
        let mut model = self.definition.model.clone();
        for entry in &self.entries {
            match &entry.holder {
                Holder::Profile(place) => model.set_place(*place, entry.reference.to_string().as_str().into()),
                Holder::Other(kind) => model.set_other_reference(kind, &entry.reference),
            }
        }
        Ok((model.to_json()?, model.redacted()?.1))
    }
}

fn name_in(vault: &VaultId, definition: &Definition, name: &str) -> Result<Reference> {
    Reference::new(vault.clone(), &format!("{}-{name}", definition.cluster.dns_prefix()), None)
}

/// Pins each entry to the version in its reply, which must hold the entry's value.
fn confirm(entries: &mut [&mut Entry], replies: Vec<Result<Stored, Failure>>, verb: &str) -> Result<(), Stop> {
    let mut failures = Vec::new();
    for (entry, reply) in entries.iter_mut().zip(replies) {
        let differs = || {
            Error::new("the vault's reply has another value than was sent, or no version").hint("run it again").into()
        };
        match reply.and_then(|stored| stored.version.filter(|_| stored.value == entry.value).ok_or_else(differs)) {
            Ok(version) => entry.reference.secret.version = Some(version),
            Err(failure) => failures.push((Some(entry.field.clone()), entry.reference.secret.clone(), failure)),
        }
    }
    Stop::unless_sound(vault_findings(failures, verb)).map(drop)
}
