//! What the other stages consume. Each export reads only the references that it emits, and checks what it emits.

mod secret;

use jiff::Timestamp;

pub use secret::{convert_secret, secret_from_pair};

use crate::apimodel::ApiModel;
use crate::check::{self, Checker, Code, Finding, Stop};
use crate::definition::{Definition, Needs, Others, VaultSource};
use crate::emit::secret::TlsSecret;
use crate::emit::{self, EnvStyle, File, KubernetesName, TrustForm};
use crate::formats::document::to_yaml;
use crate::profile::{Machine, Place, Role, Selector};
use crate::x509::Certificate;
use crate::{Error, Result, Secret};

/// Exports from one cluster.
pub struct Exporter<'a> {
    /// The cluster.
    pub definition: Definition,
    /// The way to its vaults.
    pub vaults: VaultSource<'a>,
    /// The moment at which the material must be valid.
    pub at: Timestamp,
    /// The warnings about what has been exported.
    pub warnings: Vec<Finding>,
}

/// How Secrets are named.
#[derive(Clone, Debug, Default)]
pub struct Naming {
    /// The exact name, for a single Secret.
    pub name: Option<KubernetesName>,
    /// The namespace.
    pub namespace: Option<KubernetesName>,
}

impl Naming {
    fn name(&self) -> Option<&str> {
        self.name.as_ref().map(|name| name.0.as_str())
    }

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_ref().map(|name| name.0.as_str())
    }
}

impl Exporter<'_> {
    /// A parameters file for `az deployment`, new or merged into `existing`. References stay references.
    pub fn arm_parameters(&mut self, existing: Option<&[u8]>) -> Result<Secret, Stop> {
        let mut findings = Checker::plain(self.at).needed(&self.definition, &Needs::profile());
        findings.retain(|finding| finding.code != Code::VaultNotChecked);
        let settings = emit::arm::settings(&self.definition)?;
        self.accept(
            findings,
            &settings
                .iter()
                .filter(|setting| setting.is_declared || existing.is_some())
                .map(|setting| &setting.field)
                .collect::<Vec<_>>(),
        )?;
        Ok(emit::arm::parameters(&self.definition, existing)?)
    }

    /// The object that `aks-engine rotate-certs --certificate-profile` reads.
    pub fn certificate_profile(&mut self) -> Result<Secret, Stop> {
        self.require(&Needs::profile())?;
        Ok(emit::arm::certificate_profile(&self.definition)?)
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&mut self, server: Option<&str>) -> Result<Secret, Stop> {
        let server = server.map_or_else(|| self.definition.cluster.only_server(), |server| Ok(server.to_owned()))?;
        self.require(&Needs::places(emit::kubeconfig::places()))?;
        Ok(emit::kubeconfig::admin(&self.definition, &server)?)
    }

    /// One TLS Secret for each pair in `only`, or else for each leaf.
    pub fn secrets(&mut self, only: &[Selector], naming: &Naming) -> Result<Secret, Stop> {
        let roles = self.chosen(only)?;
        if naming.name.is_some() && roles.len() > 1 {
            return Err(Error::new(format!("--name is for a single Secret, and there are {}", roles.len()))
                .hint("pick one with --only")
                .into());
        }
        self.require(&Needs::places(with_ca(&roles)))?;
        let pem = |place| emit::pem(&self.definition, place).map(|text| text.expose().as_bytes());
        let secret = |role: &Role| {
            let name = format!("{}-{role}", self.definition.cluster.dns_prefix()).to_lowercase();
            let (certificate, key) = (pem(role.certificate())?, pem(role.key())?);
            let ca = Some(pem(Role::Ca.certificate())?).filter(|_| *role != Role::Ca);
            Ok(TlsSecret {
                name: naming.name().unwrap_or(&name),
                namespace: naming.namespace(),
                marks: &[],
                certificate,
                key,
                ca,
            }
            .to_node())
        };
        Ok(to_yaml(&roles.iter().map(secret).collect::<Result<Vec<_>>>()?)?)
    }

    /// The files for one machine's `/etc/kubernetes/certs`.
    pub fn node(&mut self, machine: Machine) -> Result<Vec<File>, Stop> {
        let masters = self.definition.cluster.master_count();
        if matches!(machine, Machine::Master(index) if index >= masters) {
            return Err(Error::new(format!(
                "there is no {machine}: the cluster has {masters} master(s), counted from 0"
            ))
            .into());
        }
        self.require(&Needs::places(machine.places()))?;
        Ok(machine.places().into_iter().map(|place| File::of_place(&self.definition, place)).collect::<Result<_>>()?)
    }

    /// Environment variables, and apart from them the values that a CI log must mask.
    pub fn env(&mut self, only: &[Selector], style: EnvStyle) -> Result<(Secret, Vec<Secret>), Stop> {
        let needs = Needs { others: Others::ServicePrincipal, ..Needs::places(with_ca(&self.chosen(only)?)) };
        self.definition.resolve(&needs, self.vaults, self.at);
        let variables = emit::env::variables(&self.definition, &needs.places)?;
        let findings = Checker::plain(self.at).needed(&self.definition, &needs);
        self.accept(findings, &variables.iter().map(|variable| &variable.field).collect::<Vec<_>>())?;
        let text = emit::env::write(&variables, style)?;
        Ok((
            text,
            variables.into_iter().filter(|variable| variable.is_secret).filter_map(|variable| variable.value).collect(),
        ))
    }

    fn chosen(&self, only: &[Selector]) -> Result<Vec<Role>> {
        if only.is_empty() {
            Ok(self.definition.leaves().collect())
        } else {
            Selector::roles(only, self.definition.cluster.master_count())
        }
    }

    fn require(&mut self, needs: &Needs) -> Result<(), Stop> {
        self.definition.resolve(needs, self.vaults, self.at);
        self.accept(Checker::plain(self.at).needed(&self.definition, needs), &[])
    }

    /// Stops on `findings`, and on any about the other `fields` that are emitted.
    fn accept(&mut self, mut findings: Vec<Finding>, fields: &[&String]) -> Result<(), Stop> {
        // A password that aks-engine would mangle is still the password.
        let matters = |finding: &Finding| {
            finding.code != Code::RealmPassword && finding.field.as_ref().is_some_and(|field| fields.contains(&field))
        };
        findings.extend(check::secret_findings(&self.definition).into_iter().filter(matters));
        self.warnings.extend(Stop::unless_sound(findings)?);
        Ok(())
    }
}

/// The pairs of `roles`, after the CA's certificate.
fn with_ca(roles: &[Role]) -> Vec<Place> {
    let mut places: Vec<Place> =
        [Role::Ca.certificate()].into_iter().chain(roles.iter().flat_map(|role| role.places())).collect();
    places.dedup();
    places
}

/// A custom cloud's roots: the CAs among `given`, or else the apimodel's. `None` for a cloud that needs none.
pub fn trust(
    model: Option<&ApiModel>,
    given: &[Certificate],
    form: TrustForm,
    at: Timestamp,
) -> Result<Option<Secret>, Stop> {
    let mut roots = match model {
        Some(model) if !model.has_custom_cloud() => return Ok(None),
        Some(model) if given.is_empty() => model.cloud_roots().map_err(|error| error.within(ApiModel::CLOUD_ROOTS))?,
        // A file such as waagent's Certificates.pem holds other certificates too.
        _ => given.iter().filter(|certificate| certificate.why_not_a_signer().is_none()).cloned().collect(),
    };
    let mut seen = std::collections::HashSet::new();
    roots.retain(|root| seen.insert(root.clone()));
    if roots.is_empty() {
        return Err(Error::new("no CA certificate of the custom cloud is at hand")
            .hint("give its root with --cloud-root")
            .into());
    }
    Stop::unless_sound(Checker::plain(at).roots_themselves(&roots))?;
    Ok(Some(emit::trust::write(&roots, form)?))
}
