//! What the other stages consume. Each export reads only the references that it emits, and checks what it emits.

use jiff::Timestamp;

use crate::apimodel::ApiModel;
use crate::check::{self, Checker, Code, Finding, Stop};
use crate::definition::{Definition, Needs, Others, VaultSource};
use crate::document::{self, to_yaml};
use crate::emit::secret::TlsSecret;
use crate::emit::{self, EnvStyle, File, KubernetesName, TrustForm};
use crate::profile::{Machine, Place, Role, Selector};
use crate::target::Holding;
use crate::x509::{Bundle, Certificate, no_password};
use crate::{Error, Result, Secret, manifest, text};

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
        self.accept(findings, &settings.iter().map(|setting| &setting.field).collect::<Vec<_>>())?;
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
                labels: None,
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
            Ok(self.definition.roles().skip(1).collect())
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

/// A TLS Secret for a certificate and its key, from any files.
pub fn secret_from_pair(bundle: &Bundle, naming: &Naming, at: Timestamp) -> Result<Secret, Stop> {
    let name = naming.name().ok_or_else(|| {
        Error::new("the Secret has no name").hint("give --name; AWX Operator looks for NAME-receptor-ca")
    })?;
    let (certificate, key) = bundle.pair()?;
    let issuers = bundle
        .certificates
        .iter()
        .filter(|other| !certificate.is_ca() && **other != certificate && !other.is_self_signed());
    let chain: String = [&certificate].into_iter().chain(issuers).map(Certificate::to_pem).collect();
    let key = key.to_pem()?;
    let (certificate, key) = (chain.as_bytes(), key.expose().as_bytes());
    Ok(to_yaml(&[checked(
        &TlsSecret { name, namespace: naming.namespace(), labels: None, certificate, key, ca: None },
        at,
    )?])?)
}

/// The Secret in a manifest as a TLS Secret, with the same bytes. `None` if the file holds no Secret.
pub fn convert_secret(bytes: &[u8], naming: &Naming, at: Timestamp) -> Result<Option<Secret>, Stop> {
    let secrets = manifest::secret::read(&document::parse(text::decode(bytes)?.expose())?)?;
    let secret = match secrets.as_slice() {
        [] => return Ok(None),
        [only] => only,
        several => {
            return Err(Error::new(format!("it holds {} Secrets", several.len())).hint("give one at a time").into());
        }
    };
    let pairs: Vec<_> = secret
        .entries
        .iter()
        .filter_map(|(name, certificate)| Some((name, certificate, secret.key_for(name)?)))
        .collect();
    let [(stem, certificate, key)] = pairs[..] else {
        let error = Error::new(format!(
            "expected one NAME.crt with its NAME.key, found: {}",
            text::list(secret.entries.keys())
        ));
        return Err(error.into());
    };
    let name: KubernetesName =
        naming.name().unwrap_or(&secret.name).parse().map_err(|error: Error| error.within("metadata.name"))?;
    let mut converted = checked(
        &TlsSecret {
            name: &name.0,
            namespace: naming.namespace().or(secret.namespace.as_deref()),
            labels: secret.labels.as_ref(),
            certificate: certificate.expose(),
            key: key.expose(),
            ca: None,
        },
        at,
    )?;
    // The old Secret has to be deleted, so whatever else it holds must come along.
    for (name, bytes) in secret
        .entries
        .iter()
        .filter(|(name, _)| *name != stem && name.strip_suffix(".key") != stem.strip_suffix(".crt"))
    {
        if ["tls.crt", "tls.key"].contains(&name.as_str()) {
            return Err(Error::new(format!("it holds {name} beside the pair {stem}"))
                .hint("remove the one that is not in use")
                .into());
        }
        *converted.entry("data").entry(name) = text::to_base64(bytes.expose()).into();
    }
    Ok(Some(to_yaml(&[converted])?))
}

fn checked(secret: &TlsSecret<'_>, at: Timestamp) -> Result<document::Node, Stop> {
    let mut holding = Holding::presented(Bundle::read_certificates(secret.certificate, &no_password)?);
    holding.add_key(secret.key)?;
    // Its issuer is not at hand, so this checks the dates and the key.
    (holding.neighbours, holding.trusts_neighbours) = (holding.certificates[..1].to_vec(), true);
    Stop::unless_sound(Checker::plain(at).holding(&holding).findings)?;
    Ok(secret.to_node())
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
