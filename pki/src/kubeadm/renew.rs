//! Renewing a tree: what the planner is given, and which files change with its result.

use super::remedies::{ROTATE_BY_HAND, replace_kubeconfig};
use super::table::{self, entry, is_kubeconfig};
use super::{Extent, Files, Tree, kubeconfig};
use crate::check::{Checker, Finding, Refusal, refuse_faults};
use crate::definition::{Definition, Entry, EntryPart, NameSet, Profile, RequiredName, Value};
use crate::formats::File;
use crate::plan::{Completed, Plan, Renewal, Settings};
use crate::x509::{Certificate, Name, PrivateKey};
use crate::{Cause, Error, Input, Result, Secret, SecretBytes, text};

/// What the user gives to a renewal, and the tree does not record.
#[derive(Debug, Default)]
pub struct Given {
    /// More names for the API server.
    pub names: Vec<Name>,
    /// The keys of external CAs. They sign, and are written nowhere.
    pub ca_keys: Vec<PrivateKey>,
}

/// A tree after its renewal.
#[derive(Debug)]
pub struct Renewed {
    /// The tree as its new files give it.
    pub tree: Tree,
    /// The files that differ from before.
    pub changed: Vec<File>,
    /// The certificates and keys in those files.
    pub parts: Vec<EntryPart>,
    /// What is still wrong with it.
    pub warnings: Vec<Finding>,
}

impl Tree {
    /// Chooses what to renew. The keys and the names stay, unless `renewal` says otherwise.
    pub fn plan(&self, renewal: &Renewal, given: &Given, settings: Settings) -> Result<Plan, Refusal> {
        self.refuse_unusable_files()?;
        let definition = self.with(given)?;
        let plan = Plan::renew(definition.clone(), renewal, settings).map_err(|refusal| self.explain(refusal))?;
        for step in plan.steps().iter().filter(|step| step.signs()) {
            let is_under_parent = step.entry.is_ca() && renewal.parent.is_some();
            let signer = step.entry.issuer().unwrap_or(step.entry);
            if definition.profile.certificate(signer).is_none() {
                return Err(Error::from(Cause::ValueMissing).within(self.place(signer.certificate())).into());
            } else if definition.profile.key(signer).is_none() && !is_under_parent {
                let cause = Cause::ExternalCa { ca: signer.to_string().into(), entry: step.entry.to_string().into() };
                return Err(cause.hint(Input::CaKey).into());
            }
            self.refuse_unknown_names(step.entry)?;
            self.refuse_unknown_node(step.entry)?;
        }
        Ok(plan)
    }

    /// Refuses a tree with a file that would be left to expire, or would ask for the wrong names.
    pub fn refuse_unusable_files(&self) -> Result<(), Refusal> {
        refuse_faults(self.noticed.clone())?;
        for (owner, config) in &self.kubeconfigs {
            if config.is_for_other_cluster(&self.definition.profile) {
                let error = Error::new("neither its CA nor its server is this tree's").hint(replace_kubeconfig(*owner));
                return Err(error.within(self.place(owner.certificate())).into());
            }
        }
        Ok(())
    }

    /// Gives a refusal's findings their places in this tree, and remedies that work for it.
    pub fn explain(&self, refusal: Refusal) -> Refusal {
        match refusal {
            Refusal::Findings(findings) => Refusal::Findings(self.located(findings)),
            Refusal::Error(error) if error.cause == Cause::CaKeyCannotChange => error.hint(ROTATE_BY_HAND).into(),
            Refusal::Error(mut error) => {
                error.remedy = error.remedy.map(|remedy| self.remedy(remedy, entry(table::CA), &[]));
                error.into()
            }
        }
    }

    /// Applies the result of [`Self::plan`] to the `files` that this tree was read from.
    pub fn after(&self, done: &Completed, extent: Extent, files: &mut Files, checker: &Checker) -> Result<Renewed> {
        let (before, after) = (&self.definition.profile, &self.with_rest_of_bundle(done.definition.profile.clone()));
        let is_new = |part: &EntryPart| !(part.entry.is_ca() && part.is_key()) && before.pem(*part) != after.pem(*part);
        let mut parts: Vec<EntryPart> = extent.parts().filter(is_new).collect();
        let mut changed = Vec::new();
        for part in parts.iter().filter(|part| !is_kubeconfig(part.entry)) {
            changed.push(File { name: extent.path(*part), content: after.content(*part)? });
        }
        for (owner, config) in &self.kubeconfigs {
            let name = extent.path(owner.certificate());
            let Some(Ok(old)) = files.get(&name) else { continue };
            let own: Vec<EntryPart> = parts.iter().copied().filter(|part| part.entry == *owner).collect();
            let roots = config.roots_for(*owner, after);
            if !own.is_empty() || roots.is_some() {
                changed.push(File::secret(name, kubeconfig::updated(old.expose(), &own, roots.as_deref(), after)?));
                parts.extend(own.is_empty().then_some(owner.certificate()));
            }
        }
        files.extend(changed.iter().map(|file| (file.name.clone(), Ok(Secret::from(file.content.expose()).into()))));
        let tree = Self::read(extent, files);
        let warnings = tree.check(checker).findings.into_iter().map(Finding::into_warning).collect();
        Ok(Renewed { tree, changed, parts, warnings })
    }

    /// Refuses to take the place of `other`, if that has a key which this tree does not.
    pub fn refuse_other_keys(&self, other: &Self) -> Result<()> {
        let (own, theirs) = (&self.definition.profile, &other.definition.profile);
        match theirs.values().find(|value| value.part().is_key() && !own.agrees_with(value)) {
            None => Ok(()),
            Some(key) => Err(Error::new("the folder holds a key that would be replaced")
                .hint("write to another folder")
                .within(other.place(key.part()))),
        }
    }

    /// What follows the CA in `ca.crt`, where that does no harm. The planner takes it for a fault, so it never sees it.
    fn rest_of_bundle(&self) -> &[Certificate] {
        let rest = self.definition.profile.chain(entry(table::CA)).get(1..);
        rest.filter(|_| !self.signs_with_ca_file()).unwrap_or_default()
    }

    fn with_rest_of_bundle(&self, mut planned: Profile) -> Profile {
        let (ca, rest) = (entry(table::CA), self.rest_of_bundle());
        if !rest.is_empty() {
            planned.set(Value::chain(ca, [planned.chain(ca), rest].concat()));
        }
        planned
    }

    fn with(&self, given: &Given) -> Result<Definition> {
        let mut definition = self.definition.clone();
        let Definition { profile, names, .. } = &mut definition;
        if !self.rest_of_bundle().is_empty() {
            let ca = entry(table::CA);
            profile.set(Value::chain(ca, profile.chain(ca)[..1].to_vec()));
        }
        for key in &given.ca_keys {
            let is_its_ca = |ca: &Entry| {
                ca.is_ca() && profile.certificate(*ca).is_some_and(|ca| ca.public_key() == key.public_key())
            };
            let cas: Vec<Entry> = profile.entries().into_iter().filter(is_its_ca).collect();
            if cas.is_empty() {
                let hint = "give the key of ca.crt, front-proxy-ca.crt or etcd/ca.crt";
                return Err(Error::new("the given key belongs to none of the tree's CAs").hint(hint));
            }
            for ca in cas {
                profile.set(Value::key(ca, key.clone())?);
            }
        }
        if !given.names.is_empty() && !profile.entries().contains(&entry(table::API_SERVER)) {
            return Err(Error::new("there is no API server's certificate here to take the names"));
        }
        let required = |source| move |name: &Name| RequiredName { name: name.clone(), source, essential: true };
        names.api_server.extend(given.names.iter().map(required("asked for")));
        // The planner takes no name from a certificate for another key, and here nothing else may record them.
        for server in self.definition.leaves().filter(|server| is_for_other_key(profile, *server)) {
            let list = match server.leaf().map(|leaf| leaf.issued_names) {
                Some(NameSet::ApiServer) => &mut names.api_server,
                _ => names.own.entry(server).or_default(),
            };
            list.extend(profile.chain(server)[0].names().iter().map(required("in the old certificate")));
        }
        Ok(definition)
    }

    /// A server's names cannot all be told from the manifests, so one that has lost its certificate is kubeadm's to make.
    fn refuse_unknown_names(&self, server: Entry) -> Result<()> {
        let has_names = server.leaf().is_some_and(|leaf| leaf.issued_names != NameSet::None);
        if !has_names || self.definition.profile.certificate(server).is_some() || !self.settings.clusters.is_empty() {
            return Ok(());
        }
        let error = Error::new("without the old certificate, its names are not known");
        let hint = "restore it, or put the cluster's kubeadm configuration at the top of the folder";
        Err(error.hint(hint).within(self.place(server.certificate())))
    }

    /// A kubelet's user has its node's name, which only its kubeconfig or its old certificate can tell.
    fn refuse_unknown_node(&self, client: Entry) -> Result<()> {
        let (profile, identity) = (&self.definition.profile, self.definition.identity(client));
        let is_kept = profile.certificate(client).is_some_and(|old| identity.missing_group(old.subject()).is_none())
            && !is_for_other_key(profile, client);
        if client != entry(table::KUBELET) || is_kept || !identity.users.is_empty() {
            return Ok(());
        }
        let hint = "remove it, and make it on the node with `kubeadm init phase kubeconfig kubelet --config FILE`";
        Err(Error::new("it is no kubelet's, so the node's name is not known").hint(hint).within(table::KUBELET))
    }
}

/// All of a tree's files, to write them to another folder.
pub fn copy_of(files: &Files) -> Result<Vec<File>> {
    let copy = |(name, bytes): (&String, &Result<SecretBytes>)| {
        let text = bytes.clone().and_then(|bytes| text::decode(bytes.expose())).map_err(|error| error.within(name))?;
        let is_public = name.ends_with(".crt") && !text.expose().contains("PRIVATE KEY");
        Ok(if is_public { File::public(name, text.expose().clone()) } else { File::secret(name, text) })
    };
    files.iter().map(copy).collect()
}

fn is_for_other_key(profile: &Profile, entry: Entry) -> bool {
    profile.certificate(entry).zip(profile.key(entry)).is_some_and(|(own, key)| own.public_key() != key.public_key())
}
