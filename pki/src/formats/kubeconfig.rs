//! Reading the certificates and keys in a kubeconfig, and writing one.

use std::collections::{HashMap, HashSet};

use crate::formats::document::{Field, Node};
use crate::formats::reference::SecretId;
use crate::text::{from_base64, to_base64};
use crate::x509::{Bundle, Certificate, PrivateKey};
use crate::{Result, Secret, SecretBytes, limits};

/// What to do about a kubeconfig that has no CA.
pub(crate) const EMBED_CA: &str = "add the cluster's CA with `kubectl --kubeconfig FILE config set-cluster NAME --certificate-authority CA_FILE --embed-certs`";

/// Gives the content of a file that a kubeconfig names.
pub type Load<'a> = &'a dyn Fn(&str) -> Result<SecretBytes>;

pub(crate) struct Kubeconfig {
    pub(crate) clusters: Vec<ClusterEntry>,
    pub(crate) users: Vec<UserEntry>,
}

pub(crate) struct ClusterEntry {
    pub(crate) field: String,
    pub(crate) server: Option<String>,
    pub(crate) skips_server_check: bool,
    pub(crate) roots: Vec<Certificate>,
}

/// A user who has a client certificate.
pub(crate) struct UserEntry {
    pub(crate) field: String,
    pub(crate) certificates: Vec<Certificate>,
    pub(crate) keys: Vec<PrivateKey>,
    /// The roots of the clusters that contexts pair this user with.
    pub(crate) roots: Vec<Certificate>,
}

pub(crate) fn is_kubeconfig(document: &Node) -> bool {
    document.get("clusters").is_some()
        && document.get("kind").and_then(Node::as_str).is_none_or(|kind| kind == "Config")
}

/// Each list, the key within its items, and the certificates and keys that can stand under that.
const HOLDERS: [(&str, &str, &[&str]); 2] =
    [("clusters", "cluster", &["certificate-authority"]), ("users", "user", &["client-certificate", "client-key"])];

/// The fields that hold a Key Vault reference, as aks-engine writes them for an apimodel of references.
pub(crate) fn fields_with_references(document: &Node) -> Result<Vec<String>> {
    let is_reference = |text: &str| {
        let decoded = from_base64(text);
        SecretId::is_meant(decoded.as_ref().and_then(|bytes| str::from_utf8(bytes.expose()).ok()).unwrap_or(text))
    };
    let mut fields = Vec::new();
    for (list, holder, keys) in HOLDERS {
        for entry in Field::root(document).key(list)?.items()? {
            for key in keys {
                let field = entry.key(holder)?.key(&format!("{key}-data"))?;
                fields.extend(field.text()?.is_some_and(is_reference).then_some(field.path));
            }
        }
    }
    Ok(fields)
}

/// A copy without the fields that name a file which `is_absent`.
pub(crate) fn without_files(document: &Node, is_absent: impl Fn(&str) -> bool) -> Node {
    let mut copy = document.clone();
    for (list, holder, keys) in HOLDERS {
        let Node::List(entries) = copy.entry(list) else { continue };
        for holder in entries.iter_mut().map(|entry| entry.entry(holder)) {
            for key in keys {
                if holder.get(key).and_then(Node::as_str).is_some_and(&is_absent) {
                    holder.remove(key);
                }
            }
        }
    }
    copy
}

pub(crate) fn read(document: &Node, load: Load<'_>) -> Result<Kubeconfig> {
    let root = Field::root(document);
    let content = |holder: &Field<'_>, key: &str| -> Result<(String, Option<SecretBytes>)> {
        let (inline, file) = (holder.key(&format!("{key}-data"))?, holder.key(key)?);
        match (inline.base64()?, file.text()?) {
            (None, Some(path)) => Ok((file.path.clone(), Some(load(path).map_err(|error| error.within(&file.path))?))),
            (bytes, _) => Ok((inline.path, bytes)),
        }
    };
    let certificates = |holder: &Field<'_>, key: &str| -> Result<(String, Vec<Certificate>)> {
        let (field, bytes) = content(holder, key)?;
        let read =
            bytes.map(|bytes| Bundle::read_exact_certificates(bytes.expose()).map_err(|error| error.within(&field)));
        Ok((field, read.transpose()?.unwrap_or_default()))
    };
    let (mut clusters, mut by_name) = (Vec::new(), HashMap::new());
    for entry in root.key("clusters")?.items()? {
        let cluster = entry.key("cluster")?;
        let (field, roots) = certificates(&cluster, "certificate-authority")?;
        by_name.insert(entry.key("name")?.text()?, roots.clone());
        let skips_server_check = matches!(cluster.key("insecure-skip-tls-verify")?.flag(), Ok(Some(true)));
        let server = cluster.key("server")?.text()?.map(str::to_owned);
        clusters.push(ClusterEntry { field, server, skips_server_check, roots });
    }
    let mut roots_by_user: HashMap<Option<&str>, Vec<Certificate>> = HashMap::new();
    for entry in root.key("contexts")?.items()? {
        let roots = by_name.get(&entry.at("context.cluster")?.text()?).into_iter().flatten().cloned();
        roots_by_user.entry(entry.at("context.user")?.text()?).or_default().extend(roots);
    }
    // For a user whom no context names.
    let mut seen = HashSet::new();
    let any_roots = clusters.iter().flat_map(|cluster| &cluster.roots).filter(|root| seen.insert(*root));
    let any_roots: Vec<Certificate> = any_roots.take(limits::NAMESAKES).cloned().collect();
    let mut users = Vec::new();
    for entry in root.key("users")?.items()? {
        let user = entry.key("user")?;
        let (field, certificates) = certificates(&user, "client-certificate")?;
        if certificates.is_empty() {
            continue;
        }
        let (key_field, key) = content(&user, "client-key")?;
        let keys =
            key.map(|key| Bundle::read_exact(key.expose()).map_err(|error| error.within(&key_field))).transpose()?;
        let keys = keys.map(|bundle| bundle.keys).filter(|keys| !keys.is_empty());
        let keys = keys.ok_or_else(|| user.wrong("it has a client certificate and no private key"))?;
        let roots = roots_by_user.remove(&entry.key("name")?.text()?);
        let roots = roots.unwrap_or_else(|| any_roots.clone());
        users.push(UserEntry { field, certificates, keys, roots });
    }
    Ok(Kubeconfig { clusters, users })
}

/// A kubeconfig to write, with one cluster and one user.
pub(crate) struct NewKubeconfig<'a> {
    pub(crate) cluster: &'a str,
    pub(crate) server: &'a str,
    pub(crate) user: &'a str,
    pub(crate) ca: &'a str,
    pub(crate) certificate: &'a str,
    pub(crate) key: Key<'a>,
}

pub(crate) enum Key<'a> {
    Inline(&'a str),
    /// A file beside the kubeconfig, for a key that only its owner has.
    File(&'a str),
}

impl NewKubeconfig<'_> {
    pub(crate) fn to_json(&self) -> Result<Secret> {
        let named = |name: &str, kind, value| Node::List(vec![Node::map([(kind, value), ("name", name.into())])]);
        let key = match self.key {
            Key::Inline(key) => ("client-key-data", to_base64(key).into()),
            Key::File(name) => ("client-key", name.into()),
        };
        let cluster =
            Node::map([("certificate-authority-data", to_base64(self.ca).into()), ("server", self.server.into())]);
        let context = Node::map([("cluster", self.cluster.into()), ("user", self.user.into())]);
        let user = Node::map([("client-certificate-data", to_base64(self.certificate).into()), key]);
        Node::map([
            ("apiVersion", "v1".into()),
            ("clusters", named(self.cluster, "cluster", cluster)),
            ("contexts", named(self.cluster, "context", context)),
            ("current-context", self.cluster.into()),
            ("kind", "Config".into()),
            ("users", named(self.user, "user", user)),
        ])
        .to_json()
    }
}
