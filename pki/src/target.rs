//! Telling by its content what a file is, and which certificates in it are to be checked.

use crate::apimodel::ApiModel;
use crate::formats::document::{self, Node, Syntax};
pub use crate::manifest::kubeconfig::Load;
use crate::manifest::{kubeconfig, secret};
use crate::profile::Role;
use crate::x509::{Bundle, Certificate, Password, PrivateKey, Purpose, chain_ends, no_password};
use crate::{Error, Result, text};

/// What a file holds.
#[derive(Debug)]
pub enum Target {
    /// An apimodel.
    ApiModel(ApiModel),
    /// Certificates, bare or inside a kubeconfig or Secret.
    Chains(Vec<Holding>),
    /// Nothing that can be checked.
    Other,
}

/// Certificates that belong together, such as those of one file or one kubeconfig user.
#[derive(Clone, Debug, Default)]
pub struct Holding {
    /// Where in its file they are.
    pub field: Option<String>,
    /// The certificates, in their order.
    pub certificates: Vec<Certificate>,
    /// Why there are none, for an entry that cannot be read. The rest of its file still counts.
    pub(crate) error: Option<Error>,
    /// Whether the consumer takes the first as the leaf. Otherwise any order will do.
    pub(crate) leaf_is_first: bool,
    pub(crate) keys: Vec<PrivateKey>,
    /// Possible issuers from elsewhere in the target.
    pub(crate) neighbours: Vec<Certificate>,
    /// Whether those are the target's own roots, to be trusted when the user names none.
    pub(crate) trusts_neighbours: bool,
    /// Outside the cluster's CA by design, so no root from the user applies.
    pub(crate) stands_apart: bool,
    pub(crate) purposes: &'static [Purpose],
}

impl Holding {
    /// A chain as a TLS server presents it.
    pub fn presented(certificates: Vec<Certificate>) -> Self {
        Self { certificates, leaf_is_first: true, ..Self::default() }
    }

    /// Its certificates and the issuers that came with them.
    pub fn with_issuers(&self) -> Vec<Certificate> {
        [&self.certificates[..], &self.neighbours].concat()
    }

    /// The certificates that it exists to present.
    pub(crate) fn ends(&self) -> Vec<&Certificate> {
        if self.leaf_is_first { self.certificates.iter().take(1).collect() } else { chain_ends(&self.certificates) }
    }

    /// Adds what the other files in a copy of a node's certificate folder say about one that has no role.
    pub fn on_node(&mut self, file_name: &str, sibling: Load<'_>) -> Result<()> {
        let stem = file_name.strip_suffix(".crt").unwrap_or(file_name);
        let root = match stem {
            "kubeletserver" => "kubeletserver.crt",
            "proxy" | "proxy-ca" => "proxy-ca.crt",
            _ => "ca.crt",
        };
        self.stands_apart = root != "ca.crt";
        self.trusts_neighbours = true;
        let roots = sibling(root).and_then(|bytes| Bundle::read_certificates(bytes.expose(), &no_password));
        self.neighbours = roots.map_err(|error| error.within(format!("its CA, {root}")))?;
        Ok(())
    }

    /// Adds the key that must match.
    pub fn add_key(&mut self, bytes: &[u8]) -> Result<()> {
        let keys = Bundle::read_exact(bytes)?.keys;
        if keys.is_empty() {
            return Err(Error::new("it holds no private key"));
        }
        self.keys.extend(keys);
        Ok(())
    }
}

/// Whether the files of a folder make it a copy of a node's `/etc/kubernetes/certs`.
pub fn is_node_folder(has_file: impl Fn(&str) -> bool, load: Load<'_>) -> bool {
    let mut telling =
        Role::all(1).filter(|role| ![Role::Ca, Role::Client].contains(role)).map(|role| role.certificate().file_name());
    // Many folders have a ca.crt and a client.crt. An agent's has aks-engine's subject in it.
    let is_agent = || {
        let client = load("client.crt").and_then(|bytes| Bundle::read_certificates(bytes.expose(), &no_password));
        client.is_ok_and(|chain| {
            chain[0].subject().organizations().iter().any(|group| group == crate::profile::ADMIN_GROUP)
        })
    };
    has_file("ca.crt")
        && (telling.any(|name| has_file(&name))
            || has_file("kubeletserver.crt")
            || has_file("client.crt") && is_agent())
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
        Ok(Self::of(vec![Holding { certificates, keys, ..Holding::default() }]))
    }

    fn of(mut holdings: Vec<Holding>) -> Self {
        holdings.retain(|holding| !holding.certificates.is_empty() || holding.error.is_some());
        if holdings.is_empty() { Self::Other } else { Self::Chains(holdings) }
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

fn in_kubeconfig(config: kubeconfig::Kubeconfig) -> Vec<Holding> {
    let own = |field, certificates, neighbours: Vec<Certificate>| Holding {
        field: Some(field),
        certificates,
        trusts_neighbours: !neighbours.is_empty(),
        neighbours,
        ..Holding::default()
    };
    let clusters = config.clusters.into_iter().map(|cluster| own(cluster.field, cluster.roots.clone(), cluster.roots));
    let users = config.users.into_iter().map(|user| Holding {
        leaf_is_first: true,
        keys: user.keys,
        purposes: &[Purpose::Client],
        ..own(user.field, user.certificates, user.roots)
    });
    clusters.chain(users).collect()
}

fn in_secret(secret: &secret::SecretManifest) -> Vec<Holding> {
    let mut holdings = Vec::new();
    for (name, bytes) in secret.certificate_entries() {
        let field = format!("{}/{name}", secret.name);
        let read = || {
            let certificates = if name == "tls.crt" {
                if secret.is_tls && secret.key_for(name).is_none() {
                    return Err(Error::new("there is no tls.key beside it"));
                }
                Bundle::read_exact_certificates(bytes.expose())?
            } else if name.ends_with(".crt") {
                Bundle::read_certificates(bytes.expose(), &no_password)?
            } else {
                Bundle::read_unlocked(bytes.expose(), &no_password)?.certificates
            };
            let mut holding = Holding {
                field: Some(field.clone()),
                certificates,
                leaf_is_first: name == "tls.crt",
                ..Holding::default()
            };
            secret
                .key_for(name)
                .map_or(Ok(()), |key| holding.add_key(key.expose()).map_err(|error| error.within("its key")))?;
            Ok(holding)
        };
        holdings.push(read().unwrap_or_else(|error| Holding {
            field: Some(field),
            error: Some(error),
            ..Holding::default()
        }));
    }
    // Beside a TLS pair, `ca.crt` is there as its issuer.
    if let Some(pair) = holdings.iter().position(|holding| holding.leaf_is_first)
        && let Some(ca) = holdings.iter().position(|holding| holding.field == Some(format!("{}/ca.crt", secret.name)))
    {
        holdings[pair].neighbours = std::mem::take(&mut holdings[ca].certificates);
    }
    holdings
}
