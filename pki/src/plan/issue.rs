//! One more certificate: for a user, a server, a receptor node or a CA.

use jiff::Timestamp;

use super::parent::breaches;
pub use super::reissue::Existing;
pub(crate) use super::signer::ClusterAccess;
pub use super::signer::Signer;
use super::signer::no_server;
use crate::check::{Checker, Criteria, Finding, Refusal, refuse_faults};
use crate::formats::kubeconfig::{Key, NewKubeconfig};
use crate::formats::{CertificateSet, File};
use crate::x509::{
    Authority, Bundle, Certificate, KeyKind, KeyType, Name, PrivateKey, Progress, PublicKey, Purpose, Subject,
    Template, Validity, generate_keys, read_request, write_ca_request,
};
use crate::{Cause, Error, Input, Period, Remedy, Result, limits};

/// What the certificate is for.
#[derive(Clone, Debug)]
pub enum Kind {
    /// A person or robot that uses the API. The result is a kubeconfig.
    User {
        /// The groups that Kubernetes will see.
        groups: Vec<String>,
        /// The API server's URL, if it is not the cluster's own.
        server: Option<String>,
    },
    /// A TLS server, with these names beside its own.
    Server(Vec<Name>),
    /// An AWX execution node, with these host names or addresses.
    Receptor(Vec<Name>),
    /// An intermediate CA.
    Ca,
}

/// What every new certificate or request has.
#[derive(Debug)]
pub struct Order {
    /// Its common name, and the name of its files.
    pub name: String,
    /// The type of a new key.
    pub key_type: KeyType,
    /// By default 30 days for a user, 1 year for a server, 10 for a receptor node and 30 for a CA.
    pub validity: Option<Period>,
    /// When it starts.
    pub now: Timestamp,
}

/// What a certificate that is not a root has as well.
#[derive(Debug)]
pub struct Signing {
    /// What it is for.
    pub kind: Kind,
    /// The CA that signs it.
    pub signer: Signer,
    /// Accepts that a client certificate under a cluster's CA also opens etcd.
    pub allow_etcd_access: bool,
    /// A request whose key is certified instead of a new one.
    pub request: Option<Bundle>,
}

/// A certificate that has been issued and checked.
#[derive(Debug)]
pub struct Issued {
    /// The certificate.
    pub certificate: Certificate,
    /// `NAME.crt` and `NAME.key`, or a user's kubeconfig.
    pub files: Vec<File>,
    /// What is worth knowing about it or its CA.
    pub warnings: Vec<Finding>,
    /// Whether it ends earlier than was wanted, with its CA.
    pub is_cut_short: bool,
}

impl Order {
    /// The name of its files, without the extension. A user's is a kubeconfig, which is named apart.
    pub fn file_stem(&self, is_user: bool) -> Result<String> {
        let name = &self.name;
        if name.is_empty() || name.len() > 200 || name.trim() != name || name.contains(char::is_control) {
            Err(Error::new("NAME must have 1 to 200 characters, with no control characters and no blanks around it"))
        } else if !is_user && (name.starts_with('.') || name.contains(['/', '\\'])) {
            Err(Error::new("NAME also names the files, so it cannot start with a dot or hold a slash"))
        } else {
            let not_on_windows = if cfg!(windows) { "?<>|\"" } else { "" };
            let stem = name.replace(|c| "*:/\\".contains(c) || not_on_windows.contains(c), "_");
            let is_device = cfg!(windows) && !crate::text::is_windows_file_name(&format!("{stem}.key"));
            Ok(if is_device { format!("_{stem}") } else { stem })
        }
    }

    /// Issues a root CA.
    pub fn root(&self, progress: Progress<'_>) -> Result<Issued, Refusal> {
        let (stem, template) = (self.file_stem(false)?, self.template(&Kind::Ca)?);
        let root = Authority::self_signed(&template, self.new_key(progress)?)?;
        let certificate = root.certificate().clone();
        let files = pair_files(&stem, certificate.to_pem(), Some(root.key()))?;
        Ok(Issued { warnings: self.check(&certificate, &certificate, &[])?, certificate, files, is_cut_short: false })
    }

    /// Issues a certificate under a CA, and checks it against that CA and the chain above it.
    pub fn signed(&self, signing: &Signing, progress: Progress<'_>) -> Result<Issued, Refusal> {
        let Signing { kind, signer, .. } = signing;
        let stem = self.file_stem(matches!(kind, Kind::User { .. }))?;
        signing.refuse_unsafe()?;
        let (template, server) = (self.template(kind)?, signing.server()?);
        let (public, key) = match &signing.request {
            Some(request) => (requested_key(request)?, None),
            None => self.new_key(progress).map(|key| (key.public_key().clone(), Some(key)))?,
        };
        self.certify(signing, &template, &public, |chain| {
            let Some(server) = &server else { return pair_files(&stem, chain, key.as_ref()) };
            let cluster = signer.cluster.as_ref().map_or("kubernetes", |cluster| &cluster.name);
            let (pem, key_file) = (key.map(|key| key.to_pem()).transpose()?, format!("{stem}.key"));
            let key = pem.as_ref().map_or(Key::File(&key_file), |pem| Key::Inline(pem.expose()));
            let ca = signer.issuer.certificate().to_pem();
            let config = NewKubeconfig { cluster, server, user: &self.name, ca: &ca, certificate: &chain, key };
            Ok(vec![File::secret(format!("{stem}.kubeconfig"), config.to_json()?)])
        })
    }

    /// `NAME.key` and `NAME.csr`, for another CA to sign an intermediate.
    pub fn ca_request(&self, progress: Progress<'_>) -> Result<Vec<File>> {
        let (stem, key) = (self.file_stem(false)?, self.new_key(progress)?);
        let request = write_ca_request(&Subject::new(&self.name, &[] as &[&str]), &key)?;
        Ok(vec![File::public(format!("{stem}.csr"), request), File::secret(format!("{stem}.key"), key.to_pem()?)])
    }

    /// `NAME.csr`, for another CA to renew an intermediate under the same name and key.
    pub fn renewal_request(&self, ca: &Authority) -> Result<Vec<File>> {
        let request = write_ca_request(ca.certificate().subject(), ca.key())?;
        Ok(vec![File::public(format!("{}.csr", self.file_stem(false)?), request)])
    }

    /// Signs and checks a certificate. `files` is given its PEM, with the links above it.
    pub(super) fn certify(
        &self,
        Signing { kind, signer, .. }: &Signing,
        template: &Template,
        key: &PublicKey,
        files: impl FnOnce(String) -> Result<Vec<File>>,
    ) -> Result<Issued, Refusal> {
        let chain = signer.issuer.chain();
        refuse_faults(breaches(&[], &chain[1..], &[], self.now))?;
        let certificate = signer.issuer.sign(template, key)?;
        let warnings = self.check(&certificate, signer.issuer.anchor(), kind.purposes())?;
        refuse_faults(breaches(&[&certificate], chain, kind.purposes(), self.now))?;
        let files = files([&certificate].into_iter().chain(&signer.links).map(Certificate::to_pem).collect())?;
        let is_cut_short = template.validity().is_cut_by(certificate.not_after());
        Ok(Issued { certificate, files, warnings, is_cut_short })
    }

    fn new_key(&self, progress: Progress<'_>) -> Result<PrivateKey> {
        Ok(generate_keys(&[self.key_type], progress)?.remove(0))
    }

    fn template(&self, kind: &Kind) -> Result<Template> {
        let validity = Validity::new(self.now, self.validity.unwrap_or(kind.default_validity()));
        let subject = |groups: &[String]| Subject::new(&self.name, groups);
        let own_name = self.name.parse::<Name>().ok();
        let (subject, names): (_, Vec<Name>) = match kind {
            Kind::Ca => return Ok(Template::ca(subject(&[]), validity)),
            Kind::User { groups, .. } => (subject(groups), Vec::new()),
            Kind::Server(names) => (subject(&[]), own_name.into_iter().chain(names.clone()).collect()),
            Kind::Receptor(names) => {
                let hosts = own_name.filter(|_| names.is_empty()).into_iter().chain(names.clone());
                (subject(&[]), hosts.chain([Name::Receptor(self.name.clone())]).collect())
            }
        };
        kind.leaf_template(subject, names, validity)
    }

    pub(super) fn check(
        &self,
        certificate: &Certificate,
        ca: &Certificate,
        purposes: &'static [Purpose],
    ) -> Result<Vec<Finding>, Refusal> {
        let set = CertificateSet { purposes, ..CertificateSet::presented(vec![certificate.clone()]) };
        // A short life is what was asked for, and earns no warning.
        let criteria =
            Criteria { roots: Some(vec![ca.clone()]), expires_within: Some(Period::days(0)), ..Criteria::default() };
        refuse_faults(Checker::new(self.now, criteria).certificates(&set).findings)
    }
}

impl Signing {
    pub(super) fn refuse_unsafe(&self) -> Result<()> {
        match self.kind {
            Kind::Server(_) => Ok(()),
            _ if self.signer.cluster.is_some() && !self.allow_etcd_access => {
                Err(Cause::WouldOpenEtcd.hint(Remedy::AcceptEtcdAccess))
            }
            Kind::Ca => self.signer.issuer.refuse_if_no_room(),
            _ => Ok(()),
        }
    }

    /// The server of a user's kubeconfig.
    fn server(&self) -> Result<Option<String>> {
        let Kind::User { server, .. } = &self.kind else { return Ok(None) };
        match (server, &self.signer.cluster) {
            (Some(server), _) => Ok(Some(server.clone())),
            (None, Some(cluster)) => cluster.server.clone().map(Some),
            (None, None) => Err(no_server()),
        }
    }
}

impl Kind {
    pub(super) fn leaf_template(&self, subject: Subject, mut names: Vec<Name>, validity: Validity) -> Result<Template> {
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        if names.len() > limits::EXTRA_NAMES {
            return Err(Error::past_limit(limits::EXTRA_NAMES, "names"));
        } else if !matches!(self, Self::User { .. })
            && !names.iter().any(|name| matches!(name, Name::Dns(_) | Name::Ip(_)))
        {
            return Err(Error::new("NAME is not a host name or address, so no client would match it")
                .hint(Input::AlternativeName));
        }
        Ok(Template::leaf(subject, names, self.purposes().to_vec(), validity))
    }

    pub(super) fn default_validity(&self) -> Period {
        match self {
            Self::User { .. } => Period::days(30),
            Self::Server(_) => Period::years(1),
            Self::Receptor(_) => Period::years(10),
            Self::Ca => Period::years(30),
        }
    }

    pub(super) fn purposes(&self) -> &'static [Purpose] {
        match self {
            Self::User { .. } => &[Purpose::Client],
            Self::Server(_) => &[Purpose::Server],
            Self::Receptor(_) => &[Purpose::Server, Purpose::Client],
            Self::Ca => &[],
        }
    }
}

fn requested_key(request: &Bundle) -> Result<PublicKey> {
    let key = read_request(request).map_err(|error| error.within("the request"))?;
    if matches!(key.kind(), KeyKind::Rsa(..2048) | KeyKind::Other) {
        return Err(Error::new(format!("the request's key is too weak or unusable: {}", key.kind())));
    }
    Ok(key)
}

pub(super) fn pair_files(stem: &str, chain: String, key: Option<&PrivateKey>) -> Result<Vec<File>> {
    let key = key.map(PrivateKey::to_pem).transpose()?.map(|key| File::secret(format!("{stem}.key"), key));
    Ok([File::public(format!("{stem}.crt"), chain)].into_iter().chain(key).collect())
}
