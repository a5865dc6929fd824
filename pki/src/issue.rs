//! One more certificate: for a user, a server, a receptor node or a CA.

use jiff::Timestamp;

use crate::check::{Checker, Criteria, Finding, Stop};
use crate::cluster::Cluster;
use crate::definition::{Definition, Needs, VaultSource};
use crate::emit::File;
use crate::emit::kubeconfig::{Key, Kubeconfig};
use crate::profile::Role;
use crate::target::Holding;
use crate::x509::{
    Authority, Bundle, Certificate, KeyKind, KeyType, Name, PrivateKey, Progress, Purpose, Subject, Template, Validity,
    generate_keys, links_up, read_request, write_ca_request,
};
use crate::{Error, Period, Result, Secret, limits};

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
    /// A root, or an intermediate when there is a signer.
    Ca,
}

/// The CA that signs.
#[derive(Debug)]
pub struct Signer {
    authority: Authority,
    cluster: Option<Cluster>,
    /// What a peer needs to get from a new certificate to a root that it trusts.
    links: Vec<Certificate>,
}

impl Signer {
    /// The CA in a user's files, with any intermediates above it.
    pub fn of_bundle(bundle: &Bundle) -> Result<Self> {
        let authority = Authority::from_bundle(bundle)?;
        let links = links_up(&authority.certificate, &bundle.certificates);
        Ok(Self { authority, cluster: None, links })
    }

    /// A cluster's CA. Nothing else of the cluster is read from a vault.
    pub fn of_cluster(mut definition: Definition, vaults: VaultSource<'_>, now: Timestamp) -> Result<Self, Stop> {
        let needs = Needs::places(Role::Ca.places());
        definition.resolve(&needs, vaults, now);
        Stop::unless_sound(Checker::plain(now).needed(&definition, &needs))?;
        let authority = definition.profile.authority().ok_or_else(|| Error::new("the profile has no CA"))?;
        definition.profile.refuse_first_stage()?;
        let own = Some(&authority.certificate).filter(|ca| !ca.is_self_signed());
        let links = definition.profile.bridge().or(own).into_iter().cloned().collect();
        Ok(Self { authority, links, cluster: Some(definition.cluster) })
    }
}

/// A certificate to issue.
#[derive(Debug)]
pub struct Order {
    /// What it is for.
    pub kind: Kind,
    /// Its common name, and the name of its files.
    pub name: String,
    /// `None` only for a root.
    pub signer: Option<Signer>,
    /// Accepts that a client certificate under a cluster's CA also opens etcd.
    pub allow_etcd_access: bool,
    /// A request whose key is certified instead of a new one.
    pub request: Option<Bundle>,
    /// The type of a new key.
    pub key_type: KeyType,
    /// By default 30 days for a user, 1 year for a server, 10 for a receptor node and 30 for a CA.
    pub validity: Option<Period>,
    /// When it starts.
    pub now: Timestamp,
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
    /// The name of its files, without the extension.
    pub fn file_stem(&self) -> Result<String> {
        let name = &self.name;
        let is_user = matches!(self.kind, Kind::User { .. });
        if name.is_empty() || name.len() > 200 || name.trim() != name || name.contains(char::is_control) {
            Err(Error::new("NAME must have 1 to 200 characters, with no control characters and no blanks around it"))
        } else if !is_user && (name.starts_with('.') || name.contains(['/', '\\'])) {
            Err(Error::new("NAME also names the files, so it cannot start with a dot or hold a slash"))
        } else {
            Ok(name.replace(['*', ':', '/', '\\'], "_"))
        }
    }

    /// Issues the certificate and checks it against its CA.
    pub fn carry_out(&self, progress: Progress<'_>) -> Result<Issued, Stop> {
        let (stem, template) = (self.file_stem()?, self.template()?);
        let server = self.server()?;
        let (certificate, key) = match (&self.signer, &self.request) {
            (Some(signer), Some(request)) => {
                let key = read_request(request).map_err(|error| error.within("--csr"))?;
                if matches!(key.kind(), KeyKind::Rsa(..2048) | KeyKind::Other) {
                    return Err(Error::new(format!("the request's key is too weak or unusable: {}", key.kind())).into());
                }
                (signer.authority.sign(&template, &key)?, None)
            }
            (Some(signer), None) => {
                let key = self.new_key(progress)?;
                (signer.authority.sign(&template, key.public_key())?, Some(key))
            }
            (None, None) if matches!(self.kind, Kind::Ca) => {
                let root = Authority::self_signed(&template, self.new_key(progress)?)?;
                (root.certificate, Some(root.key))
            }
            (None, _) => {
                return Err(Error::new("there is no CA to sign it")
                    .hint("give --from CLUSTER, or --ca-cert and --ca-key")
                    .into());
            }
        };
        let ca = self.signer.as_ref().map_or(&certificate, |signer| &signer.authority.certificate);
        let warnings = self.check(&certificate, ca)?;
        let key = key.map(|key| key.to_pem()).transpose()?;
        let key_file = format!("{stem}.key");
        let links = self.signer.iter().flat_map(|signer| &signer.links);
        let chain: String = [&certificate].into_iter().chain(links).map(Certificate::to_pem).collect();
        let files = if let Some(server) = server {
            let cluster = self.cluster().map_or("kubernetes", Cluster::dns_prefix);
            let key = key.as_ref().map_or(Key::File(&key_file), Key::Inline);
            let config =
                Kubeconfig { cluster, server: &server, user: &self.name, ca: &ca.to_pem(), certificate: &chain, key };
            vec![File::secret(format!("{stem}.kubeconfig"), config.to_json()?)]
        } else {
            [File::public(format!("{stem}.crt"), Secret::new(chain))]
                .into_iter()
                .chain(key.map(|key| File::secret(key_file, key)))
                .collect()
        };
        let is_cut_short = certificate.not_after().as_second() + 86_400 < template.not_after().as_second();
        Ok(Issued { certificate, files, warnings, is_cut_short })
    }

    /// `NAME.key` and `NAME.csr`, for another CA to sign an intermediate.
    pub fn ca_request(&self, progress: Progress<'_>) -> Result<Vec<File>> {
        let (stem, key) = (self.file_stem()?, self.new_key(progress)?);
        let request = write_ca_request(&Subject::new(&self.name, &[] as &[&str]), &key)?;
        Ok(vec![File::public(format!("{stem}.csr"), request), File::secret(format!("{stem}.key"), key.to_pem()?)])
    }

    fn cluster(&self) -> Option<&Cluster> {
        self.signer.as_ref()?.cluster.as_ref()
    }

    fn new_key(&self, progress: Progress<'_>) -> Result<PrivateKey> {
        Ok(generate_keys(&[self.key_type], progress)?.remove(0))
    }

    fn purposes(&self) -> &'static [Purpose] {
        match self.kind {
            Kind::User { .. } => &[Purpose::Client],
            Kind::Server(_) => &[Purpose::Server],
            Kind::Receptor(_) => &[Purpose::Server, Purpose::Client],
            Kind::Ca => &[],
        }
    }

    /// The server of a user's kubeconfig.
    fn server(&self) -> Result<Option<String>> {
        let Kind::User { server, .. } = &self.kind else { return Ok(None) };
        match (server, self.cluster()) {
            (Some(server), _) => Ok(Some(server.clone())),
            (None, Some(cluster)) => cluster.only_server().map(Some),
            (None, None) => Err(Error::new("a kubeconfig needs the API server's address")
                .hint("give --from CLUSTER, or --server with --ca-cert")),
        }
    }

    fn template(&self) -> Result<Template> {
        if self.cluster().is_some() && !matches!(self.kind, Kind::Server(_)) && !self.allow_etcd_access {
            return Err(Error::new(
                "etcd admits any client certificate under the cluster's CA, so this one would open it, past RBAC",
            )
            .hint("pass --allow-etcd-access if that is acceptable"));
        }
        let validity = |default| Validity::new(self.now, self.validity.unwrap_or(default));
        let subject = |groups: &[String]| Subject::new(&self.name, groups);
        let own_name = self.name.parse::<Name>().ok();
        let (subject, mut names, period): (_, Vec<Name>, _) = match &self.kind {
            Kind::Ca
                if self.signer.as_ref().is_some_and(|signer| signer.authority.certificate.path_length() == Some(0)) =>
            {
                return Err(Error::new("the signer's path length is 0, which allows no CA below it")
                    .hint("sign with a CA higher in the chain"));
            }
            Kind::Ca => return Ok(Template::ca(subject(&[]), validity(Period::years(30)))),
            Kind::User { groups, .. } => (subject(groups), Vec::new(), Period::days(30)),
            Kind::Server(names) => {
                (subject(&[]), own_name.into_iter().chain(names.clone()).collect(), Period::years(1))
            }
            Kind::Receptor(names) => {
                let hosts = own_name.filter(|_| names.is_empty()).into_iter().chain(names.clone());
                (subject(&[]), hosts.chain([Name::Receptor(self.name.clone())]).collect(), Period::years(10))
            }
        };
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        if names.len() > limits::EXTRA_NAMES {
            return Err(Error::new(format!("that is past the limit of {} names", limits::EXTRA_NAMES)));
        } else if !matches!(self.kind, Kind::User { .. })
            && !names.iter().any(|name| matches!(name, Name::Dns(_) | Name::Ip(_)))
        {
            return Err(Error::new("NAME is not a host name or address, so no client would match it")
                .hint("add one with --san"));
        }
        Ok(Template::leaf(subject, names, self.purposes().to_vec(), validity(period)))
    }

    fn check(&self, certificate: &Certificate, ca: &Certificate) -> Result<Vec<Finding>, Stop> {
        let holding = Holding { purposes: self.purposes(), ..Holding::presented(vec![certificate.clone()]) };
        // A short life is what was asked for, and earns no warning.
        let criteria =
            Criteria { roots: Some(vec![ca.clone()]), expires_within: Some(Period::days(0)), ..Criteria::default() };
        Stop::unless_sound(Checker::new(self.now, criteria).holding(&holding).findings)
    }
}
