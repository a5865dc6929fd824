//! Telling by its content what a file is.

use crate::apimodel::ApiModel;
use crate::formats::document::{self, Node, Syntax};
use crate::formats::{CertificateSet, Issuers, Load, Order, Unreadable, kubeconfig, secret};
use crate::x509::{Bundle, Certificate, Password, Purpose, no_password};
use crate::{Error, Result, text};

/// What a file holds.
#[derive(Debug)]
pub enum Target {
    /// An apimodel.
    ApiModel(ApiModel),
    /// Certificates, bare or inside a kubeconfig or Secret.
    Certificates(Vec<Result<CertificateSet, Unreadable>>),
    /// Nothing that can be checked.
    Other,
}

/// Whether a file that cannot be parsed seems to be one of the documents that carry certificates.
pub fn seems_relevant(bytes: &[u8]) -> bool {
    const SIGNS: [&str; 10] = [
        "clusters:",
        "kind: secret",
        "-----begin ",
        "masterprofile",
        "certificateprofile",
        "certificate-authority",
        "client-certificate",
        "tls.crt",
        "ca.crt",
        "\"vlabs\"",
    ];
    let text = crate::Secret::new(text::decode_lossy(bytes).expose().to_ascii_lowercase());
    crate::x509::holds_material(bytes) || SIGNS.iter().any(|sign| text.expose().contains(sign))
}

impl Target {
    /// Reads a file. `load` gives the files that a kubeconfig names.
    pub fn read(bytes: &[u8], password: Password<'_>, load: Load<'_>) -> Result<Self> {
        let lossy = text::decode_lossy(bytes);
        if is_document(lossy.expose()) {
            return Self::from_text(text::view(bytes)?.expose(), load);
        }
        let Bundle { certificates, keys, .. } = Bundle::read_unlocked(bytes, password)?;
        if certificates.is_empty() && lossy.expose().starts_with(['{', '-']) {
            // UTF-16 without its byte order mark gets here, and is named as such.
            text::view(bytes)?;
        }
        Ok(Self::of(vec![Ok(CertificateSet { certificates, keys, ..CertificateSet::default() })]))
    }

    fn of(mut sets: Vec<Result<CertificateSet, Unreadable>>) -> Self {
        sets.retain(|set| !set.as_ref().is_ok_and(|set| set.certificates.is_empty()));
        if sets.is_empty() { Self::Other } else { Self::Certificates(sets) }
    }

    fn from_text(text: &str, load: Load<'_>) -> Result<Self> {
        let mut documents = document::parse(text)?;
        let is_apimodel = |document: &Node| {
            let properties = document.get("properties");
            ["masterProfile", "certificateProfile"]
                .iter()
                .any(|key| properties.and_then(|properties| properties.get(key)).is_some())
        };
        match documents.as_slice() {
            // aks-engine takes only JSON, and this gives the error that says so.
            [only] if is_apimodel(only) && document::syntax_of(text) == Syntax::Yaml => {
                ApiModel::parse(text.as_bytes()).map(Self::ApiModel)
            }
            [only] if is_apimodel(only) => ApiModel::from_document(documents.remove(0)).map(Self::ApiModel),
            [only] if kubeconfig::is_kubeconfig(only) => Ok(Self::of(in_kubeconfig(kubeconfig::read(only, load)?))),
            all => Ok(Self::of(secret::read(all)?.iter().flat_map(in_secret).collect())),
        }
    }
}

/// JSON or Kubernetes YAML, either of which may have PEM inside it.
fn is_document(text: &str) -> bool {
    let is_top_key =
        |line: &str| ["apiVersion:", "kind:", "clusters:", "{"].iter().any(|key| line.trim_start().starts_with(key));
    text.lines().any(is_top_key)
}

fn in_kubeconfig(config: kubeconfig::Kubeconfig) -> Vec<Result<CertificateSet, Unreadable>> {
    let own = |field, certificates, roots: Vec<Certificate>| CertificateSet {
        field: Some(field),
        certificates,
        issuers: if roots.is_empty() { Issuers::None } else { Issuers::DefaultRoots(roots) },
        ..CertificateSet::default()
    };
    let clusters = config.clusters.into_iter().map(|cluster| own(cluster.field, cluster.roots.clone(), cluster.roots));
    let users = config.users.into_iter().map(|user| CertificateSet {
        order: Order::LeafFirst,
        keys: user.keys,
        purposes: &[Purpose::Client],
        ..own(user.field, user.certificates, user.roots)
    });
    clusters.chain(users).map(Ok).collect()
}

fn in_secret(secret: &secret::SecretManifest) -> Vec<Result<CertificateSet, Unreadable>> {
    let read = |name: &str, bytes: &[u8]| {
        let (certificates, order) = match name {
            "tls.crt" if secret.is_tls && secret.key_for(name).is_none() => {
                return Err(Error::new("there is no tls.key beside it"));
            }
            "tls.crt" => (Bundle::read_exact_certificates(bytes)?, Order::LeafFirst),
            _ if name.ends_with(".crt") => (Bundle::read_certificates(bytes, &no_password)?, Order::Any),
            _ => (Bundle::read_unlocked(bytes, &no_password)?.certificates, Order::Any),
        };
        let mut set = CertificateSet { certificates, order, ..CertificateSet::default() };
        secret
            .key_for(name)
            .map_or(Ok(()), |key| set.add_key(key.expose()).map_err(|error| error.within("its key")))?;
        Ok(set)
    };
    let mut sets: std::collections::BTreeMap<&str, _> =
        secret.certificate_entries().map(|(name, bytes)| (name.as_str(), read(name, bytes.expose()))).collect();
    // Beside a TLS pair, `ca.crt` is there as its issuer.
    if let (Some(Ok(ca)), Some(Ok(pair))) = (sets.get("ca.crt").cloned(), sets.get_mut("tls.crt")) {
        pair.issuers = Issuers::Untrusted(ca.certificates);
        sets.remove("ca.crt");
    }
    let located = |(name, set): (&str, Result<CertificateSet>)| {
        let field = format!("{}/{name}", secret.name);
        set.map(|set| CertificateSet { field: Some(field.clone()), ..set }).map_err(|error| Unreadable { field, error })
    };
    sets.into_iter().map(located).collect()
}
