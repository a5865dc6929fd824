//! A cluster's folder: which files it has, and whether they agree with its apimodel.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::apimodel::{ApiModel, OtherKind, Value};
use crate::check::{self, Checker, Code, Finding, Severity, Stop};
use crate::definition::{Definition, Needs, installed_certificate};
use crate::emit::{self, File};
use crate::manifest::{kubeconfig, parameters};
use crate::profile::{Content, Part, Place, Profile, Role, Slot};
use crate::{Error, Result, Secret, SecretBytes, document, text};

/// The single source of truth in a cluster's folder.
pub const APIMODEL: &str = "apimodel.json";
/// The subfolder of kubeconfigs.
pub const KUBECONFIGS: &str = "kubeconfig";
const REDACTED: &str = "apimodel.redacted.json";
const PARAMETERS: &str = "azuredeploy.parameters.json";
const GITIGNORE: &str = ".gitignore";
const IGNORED: [&str; 8] = [
    "/apimodel.json",
    "/azuredeploy.parameters.json",
    "*.key",
    "*.prv",
    "/kubeconfig/",
    "/.backup/",
    "/.pki-*",
    "*_rsa",
];

/// The files of a cluster's folder, by their paths within it.
#[derive(Clone, Debug, Default)]
pub struct Folder(BTreeMap<String, SecretBytes>);

impl FromIterator<(String, SecretBytes)> for Folder {
    fn from_iter<I: IntoIterator<Item = (String, SecretBytes)>>(files: I) -> Self {
        Self(files.into_iter().collect())
    }
}

/// Whether a path within a cluster's folder is one that this module looks after.
pub fn is_own_file(name: &str) -> bool {
    [APIMODEL, REDACTED, PARAMETERS, GITIGNORE].contains(&name) || region_of(name).is_some() || place_of(name).is_some()
}

/// Whether that path holds a key. An apimodel of references does not.
pub fn is_secret_file(name: &str, definition: &Definition) -> bool {
    let has_inline_key = || {
        definition
            .profile
            .slots()
            .any(|(place, slot)| place.part == Part::Key && slot.reference.is_none() && !slot.is_empty())
    };
    region_of(name).is_some() || name.ends_with(".key") || [APIMODEL, PARAMETERS].contains(&name) && has_inline_key()
}

/// The place that a file of this name holds.
pub fn place_of(name: &str) -> Option<Place> {
    static PLACES: std::sync::LazyLock<BTreeMap<String, Place>> =
        std::sync::LazyLock::new(|| Place::all(Place::MOST_MASTERS).map(|place| (place.file_name(), place)).collect());
    PLACES.get(name).copied()
}

fn region_of(name: &str) -> Option<&str> {
    name.strip_prefix("kubeconfig/kubeconfig.")?.strip_suffix(".json")
}

impl Folder {
    fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(|bytes| bytes.expose().as_slice())
    }

    /// Its apimodel, if it has one.
    pub fn apimodel(&self) -> Result<Option<ApiModel>> {
        self.get(APIMODEL).map(|bytes| ApiModel::parse(bytes).map_err(|error| error.within(APIMODEL))).transpose()
    }

    /// What its `.crt` and `.key` files hold.
    pub(crate) fn loose_profile(&self) -> Profile {
        Profile::from_files(|name| self.get(name))
    }

    /// The files that disagree with the definition. An absent file is no fault.
    pub fn findings(&self, definition: &Definition) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, bytes) in &self.0 {
            let finding = match (place_of(name), region_of(name)) {
                (Some(place), _) => pem_difference(definition, place, bytes.expose()),
                (_, Some(region)) => kubeconfig_difference(definition, region, bytes.expose()),
                _ if name == PARAMETERS => parameters_difference(definition, bytes.expose()),
                _ => None,
            };
            findings.extend(finding.map(|finding| finding.in_file(name)));
        }
        findings
    }

    /// The files to write so that the folder holds the definition. A key that lives in a vault is not among them.
    ///
    /// A file that already says the same is left as it is, however it says it.
    pub fn updates(&self, definition: &Definition) -> Result<Vec<File>> {
        let wrong: Vec<String> =
            self.findings(definition).into_iter().filter(Finding::blocks).filter_map(|finding| finding.file).collect();
        let is_due = |name: &str| !self.0.contains_key(name) || wrong.iter().any(|file| file == name);
        let profile = &definition.profile;
        let may_write = |place: &Place| {
            profile.material(*place).is_some() && (place.part != Part::Key || profile.slot(*place).reference.is_none())
        };
        let mut files = Vec::new();
        if self.apimodel().ok().flatten().as_ref() != Some(&definition.model) {
            files.push(File::secret(APIMODEL, definition.model.to_json()?));
        }
        for place in
            Place::all(definition.cluster.master_count()).filter(may_write).filter(|place| is_due(&place.file_name()))
        {
            files.push(File::of_place(definition, place)?);
        }
        let mut regions: Vec<&str> = definition.cluster.regions();
        regions.extend(
            self.0
                .keys()
                .filter_map(|name| region_of(name))
                .filter(|region| !regions.contains(region))
                .collect::<Vec<_>>(),
        );
        for region in regions.into_iter().filter(|_| emit::kubeconfig::places().iter().all(may_write)) {
            let name = format!("{KUBECONFIGS}/kubeconfig.{region}.json");
            if is_due(&name) {
                files
                    .push(File::secret(name, emit::kubeconfig::admin(definition, &definition.cluster.server(region))?));
            }
        }
        let (redacted, _) = definition.model.redacted()?;
        if self.get(REDACTED) != Some(redacted.expose().as_bytes()) {
            files.push(File::public(REDACTED, redacted));
        }
        files.extend(self.gitignore()?);
        Ok(files)
    }

    /// The folder may be one of the user's own, so their lines stay.
    fn gitignore(&self) -> Result<Option<File>> {
        let existing =
            text::decode(self.get(GITIGNORE).unwrap_or_default()).map_err(|error| error.within(GITIGNORE))?;
        let lines: Vec<&str> = existing.expose().lines().collect();
        let missing: Vec<&str> =
            IGNORED.into_iter().filter(|pattern| !lines.contains(pattern) && !lines.contains(&"*")).collect();
        Ok((!missing.is_empty())
            .then(|| File::public(GITIGNORE, Secret::new([lines, missing].concat().join("\n") + "\n"))))
    }

    /// The files to write for a definition whose references have all been read, with the values in their place.
    ///
    /// Unless `force` is given, it refuses to supersede a key that the folder holds.
    pub fn fetched(
        &self,
        definition: &mut Definition,
        at: Timestamp,
        force: bool,
    ) -> Result<(Vec<File>, Vec<Finding>), Stop> {
        let mut findings = Checker::plain(at).needed(definition, &Needs::everything());
        let is_fetched =
            |finding: &Finding| definition.others.iter().any(|other| Some(&other.field) == finding.field.as_ref());
        let settings = check::secret_findings(definition).into_iter();
        findings.extend(
            settings.map(|finding| if is_fetched(&finding) { finding } else { finding.severity(Severity::Warning) }),
        );
        let in_vault = check::undeliverable(definition).into_iter();
        findings.extend(in_vault.map(|finding| finding.severity(Severity::Warning)));
        let warnings = Stop::unless_sound(findings)?;
        definition.inline_references();
        if !force {
            let next = "write to another folder, or pass --force, which keeps the old files in .backup";
            Stop::unless_sound(self.other_keys(definition, next)?)?;
        }
        let mut files = self.updates(definition)?;
        for other in definition.others.iter().filter(|other| other.kind == OtherKind::InstalledCertificate) {
            let Value::Known(value) = &other.value else { continue };
            let (certificate, key) = installed_certificate(value)?;
            let stem = certificate.thumbprint();
            if !files.iter().any(|file| file.name.starts_with(&stem)) {
                files.push(File::public(format!("{stem}.crt"), Secret::new(certificate.to_pem())));
                files.extend(
                    key.map(|key| key.to_pem()).transpose()?.map(|key| File::secret(format!("{stem}.prv"), key)),
                );
            }
        }
        Ok((files, warnings))
    }

    /// The keys in this folder that the definition does not have. `next` is the way out.
    pub fn other_keys(&self, definition: &Definition, next: &str) -> Result<Vec<Finding>> {
        let conflict = |file: String, field: String| {
            Finding::new(Code::Conflict, "the folder holds a key that would be replaced", "another key")
                .in_file(file)
                .in_field(field)
                .next(next)
        };
        let model = self.apimodel().map_err(|error| error.hint(next))?;
        let mut findings = Vec::new();
        for (profile, is_loose) in [
            (model.as_ref().map(ApiModel::profile).transpose()?.unwrap_or_default(), false),
            (self.loose_profile(), true),
        ] {
            for (place, slot) in
                profile.slots().filter(|(place, slot)| place.part == Part::Key && slot.reference.is_none())
            {
                if !slot.is_empty() && !slot.agrees_with(definition.profile.slot(place)) {
                    findings
                        .push(conflict(if is_loose { place.file_name() } else { APIMODEL.to_owned() }, place.field()));
                }
            }
        }
        findings.extend(
            model
                .and_then(|old| old.encryption_key_lost_in(&definition.model))
                .map(|field| conflict(APIMODEL.to_owned(), field)),
        );
        Ok(findings)
    }
}

fn pem_difference(definition: &Definition, place: Place, bytes: &[u8]) -> Option<Finding> {
    let (ours, material) = (definition.profile.slot(place), definition.profile.material(place)?);
    if bytes == material.text.expose().as_bytes() {
        return None;
    }
    let theirs = Slot::from_file(bytes, place);
    let found = match theirs.content {
        _ if theirs.agrees_with(ours) => return None,
        Content::Material(_) if place.part == Part::Key => "another key",
        Content::Material(_) => "another certificate",
        Content::Empty => "an empty file",
        _ => "something that cannot be read",
    };
    Some(Finding::new(Code::FileMismatch, "the file disagrees with the apimodel", found).in_field(place.field()))
}

fn kubeconfig_difference(definition: &Definition, region: &str, bytes: &[u8]) -> Option<Finding> {
    let server = definition.cluster.server(region);
    if emit::kubeconfig::admin(definition, &server).is_ok_and(|ours| ours.expose().as_bytes() == bytes) {
        return None;
    }
    let differs =
        |found: &str| Some(Finding::new(Code::FileMismatch, "the kubeconfig disagrees with the apimodel", found));
    let read = || {
        let documents = document::parse(text::decode(bytes)?.expose())?;
        let only = documents.first().filter(|document| kubeconfig::is_kubeconfig(document));
        kubeconfig::read(only.ok_or_else(|| Error::new("it is not a kubeconfig"))?, &|_| {
            Err(Error::new("it names a file"))
        })
    };
    let config = match read() {
        Ok(config) => config,
        Err(error) => return differs(&error.message),
    };
    let profile = &definition.profile;
    let (ca, admin) = (profile.chain(Role::Ca), profile.chain(Role::KubeConfig));
    let is_admin =
        |user: &kubeconfig::UserEntry| user.certificates == admin && user.keys[0].public_key() == admin[0].public_key();
    if !ca.is_empty() && !config.clusters.iter().any(|cluster| cluster.roots == ca) {
        differs("another CA")
    // With aadProfile, aks-engine's kubeconfig has no client certificate.
    } else if !admin.is_empty() && !config.users.is_empty() && !config.users.iter().any(is_admin) {
        differs("another client certificate or key")
    } else if !config
        .clusters
        .iter()
        .any(|cluster| cluster.server.as_ref().is_some_and(|url| url.eq_ignore_ascii_case(&server)))
    {
        let finding = differs("another server")?.expected(server).severity(Severity::Warning);
        Some(finding.next("if that is not intended, remove the file; `pki init` writes it again"))
    } else {
        None
    }
}

/// That file is aks-engine's, so it is never rewritten, and only earns a warning.
fn parameters_difference(definition: &Definition, bytes: &[u8]) -> Option<Finding> {
    let theirs = parameters::read_profile(bytes).unwrap_or_default();
    let stale = theirs.slots().filter(|(place, slot)| !slot.agrees_with(definition.profile.slot(*place)));
    let stale: Vec<String> = stale.map(|(place, _)| place.parameter()).collect();
    let finding = Finding::new(
        Code::FileMismatch,
        "a deployment from this file would use other certificates than the apimodel's",
        text::list(&stale),
    );
    (!stale.is_empty())
        .then(|| finding.severity(Severity::Warning).next("update it with `pki export arm-parameters --merge`"))
}
