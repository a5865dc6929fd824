//! What the other stages consume. Each export reads only the references that it emits, and checks what it emits.

mod env;
mod secret;
mod trust;

use jiff::Timestamp;

pub use env::EnvStyle;
pub use secret::{Naming, convert_secret, secret_from_pair};
pub use trust::{TrustForm, trust};

use crate::apimodel::{Cluster, OtherSecrets, VaultSource, administrator, ca, parameters, settings};
use crate::check::{Code, Finding, Refusal, refuse_faults};
use crate::definition::{Entry, EntryPart, Machine, Scope};
use crate::formats::document::to_yaml;
use crate::formats::secret::{RECEPTOR_CA, TlsSecret};
use crate::rollout::{NodeExport, Target, export_node};
use crate::{Error, Remedy, Result, Secret};

/// Exports from one cluster.
pub struct Exporter<'a> {
    /// The cluster.
    pub cluster: Cluster,
    /// The way to its vaults.
    pub vaults: VaultSource<'a>,
    /// The moment at which what is exported must be valid.
    pub at: Timestamp,
    /// The warnings about what has been exported.
    pub warnings: Vec<Finding>,
}

impl Exporter<'_> {
    /// A parameters file for `az deployment`, new or merged into `existing`. References stay references.
    pub fn arm_parameters(&mut self, existing: Option<&[u8]>) -> Result<Secret, Refusal> {
        let mut findings = self.cluster.findings(&Scope::All, OtherSecrets::None, self.at);
        findings.retain(|finding| finding.code() != Code::VaultNotChecked);
        let settings = parameters::settings(&self.cluster)?.into_iter();
        let emitted = settings.filter(|setting| setting.is_declared || existing.is_some());
        let mut fields: Vec<String> = emitted.map(|setting| setting.field).collect();
        // The file to merge keeps its own encryption key.
        if existing.is_some() && self.cluster.model.lacks_encryption_key()? {
            let key = self.cluster.model.etcd_encryption_key()?.path;
            fields.retain(|field| *field != key);
        }
        self.accept(findings, &fields)?;
        if let Some(existing) = existing {
            self.cluster.refuse_other_encryption_key(existing, self.vaults, self.at)?;
        }
        Ok(parameters::write(&self.cluster, existing)?)
    }

    /// The object that `aks-engine rotate-certs --certificate-profile` reads.
    pub fn certificate_profile(&mut self) -> Result<Secret, Refusal> {
        self.require(&Scope::All)?;
        Ok(self.cluster.certificate_profile()?)
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&mut self, server: Option<&str>) -> Result<Secret, Refusal> {
        if let Some(server) = server {
            self.cluster.check_server(&server.parse()?, self.vaults, self.at)?;
        }
        let server = server.map_or_else(|| self.cluster.addresses.only_server(), |server| Ok(server.to_owned()))?;
        self.require(&Scope::Only(Cluster::kubeconfig_parts().to_vec()))?;
        Ok(self.cluster.kubeconfig(&server)?)
    }

    /// One TLS Secret for each pair that `only` names, or else for each leaf.
    pub fn secrets(&mut self, only: &[String], naming: &Naming) -> Result<Secret, Refusal> {
        let entries = self.chosen(only)?;
        if naming.name.is_some() && entries.len() > 1 {
            let error = Error::new(format!("a name is for a single Secret, and there are {}", entries.len()));
            return Err(error.hint(Remedy::PickOneEntry).into());
        }
        self.require(&Scope::Only(with_ca(&entries)))?;
        let profile = &self.cluster.definition.profile;
        let secret = |entry: &Entry| {
            let name = format!("{}-{entry}", self.cluster.addresses.dns_prefix()).to_lowercase();
            let (certificate, key) = (profile.content(entry.certificate())?, profile.content(entry.key())?);
            let ca = entry.issuer().map(|ca| profile.content(ca.certificate())).transpose()?;
            let pair = [&certificate, &key].map(|pem| pem.expose().as_bytes());
            let secret = TlsSecret::new(naming.name().unwrap_or(&name), naming.namespace(), pair);
            let secret = TlsSecret { ca: ca.as_ref().map(|pem| pem.expose().as_bytes()), ..secret };
            if secret.name.ends_with(RECEPTOR_CA) { secret::checked(&secret, self.at) } else { Ok(secret.to_node()) }
        };
        Ok(to_yaml(&entries.iter().map(secret).collect::<Result<Vec<_>, Refusal>>()?)?)
    }

    /// One machine's files, with the script that installs them. `name` is the node's, for its kubelet's own certificate
    /// during a rotation. `stage` is the name of this cluster's folder, and `next` the folder of stage 2, whose CA signs it.
    pub fn node(
        &mut self,
        machine: Machine,
        name: Option<&str>,
        stage: &str,
        next: Option<Cluster>,
    ) -> Result<NodeExport, Refusal> {
        let mut parts = self.cluster.definition.parts_on(machine)?;
        parts.extend(administrator().parts().into_iter().filter(|_| machine != Machine::Agent));
        parts.extend(name.map(|_| ca().key()));
        self.require(&Scope::Only(parts))?;
        let mut folders = vec![(stage.to_owned(), self.cluster.clone())];
        folders.extend(next.map(|next| (String::new(), next)));
        Ok(export_node(&Target::new(&folders, Some(stage))?, machine, name, self.at)?)
    }

    /// Environment variables, and apart from them the values that a CI log must mask.
    pub fn env(&mut self, only: &[String], style: EnvStyle) -> Result<(Secret, Vec<Secret>), Refusal> {
        let parts = with_ca(&self.chosen(only)?);
        let (scope, others) = (Scope::Only(parts.clone()), OtherSecrets::Passwords);
        self.cluster.resolve(&scope, others, self.vaults, self.at);
        let variables = env::variables(&self.cluster, &parts)?;
        let fields: Vec<String> = variables.iter().map(|variable| variable.field.clone()).collect();
        self.accept(self.cluster.findings(&scope, others, self.at), &fields)?;
        Ok((env::write(&variables, style)?, variables.into_iter().filter_map(env::Variable::into_secret).collect()))
    }

    fn chosen(&self, only: &[String]) -> Result<Vec<Entry>> {
        if only.is_empty() {
            Ok(self.cluster.definition.leaves().collect())
        } else {
            self.cluster.definition.select(only)
        }
    }

    fn require(&mut self, scope: &Scope) -> Result<(), Refusal> {
        self.cluster.resolve(scope, OtherSecrets::None, self.vaults, self.at);
        self.accept(self.cluster.findings(scope, OtherSecrets::None, self.at), &[])
    }

    /// Refuses on `findings`, and on any about the other `fields` that are emitted.
    fn accept(&mut self, findings: Vec<Finding>, fields: &[String]) -> Result<(), Refusal> {
        // A password that aks-engine would mangle is still the password.
        let matters = |finding: &Finding| {
            finding.code() != Code::RealmPassword && finding.field.as_ref().is_some_and(|field| fields.contains(field))
        };
        let about_fields = settings::secrets(&self.cluster).into_iter().filter(matters);
        self.warnings.extend(refuse_faults(findings.into_iter().chain(about_fields))?);
        Ok(())
    }
}

/// The pairs of `entries`, after the CA's certificate.
fn with_ca(entries: &[Entry]) -> Vec<EntryPart> {
    let mut parts = vec![ca().certificate()];
    parts.extend(entries.iter().flat_map(|entry| entry.parts()));
    parts.dedup();
    parts
}
