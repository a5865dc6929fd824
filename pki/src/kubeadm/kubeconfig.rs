//! A kubeconfig that stands for one entry: the user and the cluster of its current context.

use super::table;
use crate::definition::{Entry, EntryPart, Profile, Value};
use crate::formats::document::{self, Field, Node, Part};
use crate::formats::kubeconfig::is_kubeconfig;
use crate::x509::{Bundle, Certificate, Name};
use crate::{Error, Result, Secret, text};

const CA: &str = "certificate-authority-data";
const CERTIFICATE: &str = "client-certificate-data";
const KEY: &str = "client-key-data";

#[derive(Debug)]
pub(super) struct Kubeconfig {
    /// Empty if it names a file for them.
    pub(super) roots: Vec<Certificate>,
    pub(super) roots_file: Option<String>,
    pub(super) skips_server_check: bool,
    /// The name that it expects in the API server's certificate.
    pub(super) server: Option<Name>,
    pub(super) user_name: Option<String>,
    /// The file in which its certificate or key is, if they are not inside it.
    pub(super) elsewhere: Option<String>,
}

impl Kubeconfig {
    /// Reads it, and adds the certificate and key inside it to `profile`.
    pub(super) fn read(entry: Entry, bytes: &[u8], profile: &mut Profile) -> Result<Self> {
        let documents = document::parse(text::view(bytes)?.expose())?;
        let document = documents.first().filter(|document| is_kubeconfig(document));
        let document = document.ok_or_else(|| Error::new("it is not a kubeconfig"))?;
        let (_, cluster) = current(document, "cluster")?;
        let (_, named_user) = current(document, "user")?;
        let (cluster, user) = (cluster.key("cluster")?, named_user.key("user")?);
        if user.node.is_none_or(|user| user.entries().is_empty()) {
            return Err(Error::new("its user has no certificate and no other credential"));
        }

        let ca = cluster.key(CA)?;
        let roots = ca.base64()?.map(|bytes| Bundle::read_exact_certificates(bytes.expose()));
        let roots = roots.transpose().map_err(|error| error.within(&ca.path))?.unwrap_or_default();
        let roots_file = cluster.key("certificate-authority")?.text()?.map(str::to_owned);
        let skips_server_check = cluster.key("insecure-skip-tls-verify")?.flag()? == Some(true);
        let server = match cluster.key("tls-server-name")?.text()? {
            _ if skips_server_check => None,
            Some(name) => name.parse().ok(),
            None => cluster.key("server")?.text()?.and_then(super::settings::host),
        };
        let elsewhere = user.key("client-certificate")?.text()?.or(user.key("client-key")?.text()?);
        // A key that was pasted in the place of its path must not be shown.
        let is_path = |text: &str| text.len() < 128 && !text.contains(['\n', '=']) && !text.contains("-----");
        let elsewhere = elsewhere.map(|path| if is_path(path) { path } else { "another file" }.to_owned());
        let user_name = named_user.key("name")?.text()?.map(str::to_owned);
        let halves = [user.key(CERTIFICATE)?.base64()?, user.key(KEY)?.base64()?];
        for (part, bytes) in entry.parts().into_iter().zip(halves) {
            if let Some(bytes) = bytes.filter(|_| elsewhere.is_none()) {
                profile.set(Value::exact(part, Ok(bytes.expose())));
            }
        }
        Ok(Self { roots, roots_file, skips_server_check, server, user_name, elsewhere })
    }

    /// Whether it has both another CA and another server than `profile`. Renewed, it would work in neither cluster.
    pub(super) fn is_for_other_cluster(&self, profile: &Profile) -> bool {
        let own = |name| profile.certificate(table::entry(name));
        let (Some(ca), Some(api_server)) = (own(table::CA), own(table::API_SERVER)) else { return false };
        !self.roots.is_empty()
            && self.roots.iter().all(|root| root.public_key() != ca.public_key())
            && self.server.as_ref().is_some_and(|server| !api_server.covers(server))
    }

    /// The roots that it must have to work with `profile`, if they are not the ones that it has.
    pub(super) fn roots_for(&self, owner: Entry, profile: &Profile) -> Option<Vec<Certificate>> {
        let ca =
            profile.certificate(owner.issuer()?).filter(|ca| !self.roots.is_empty() && !self.roots.contains(ca))?;
        let is_old_copy = |root: &Certificate| root.public_key() == ca.public_key();
        if self.roots.iter().any(is_old_copy) {
            return Some(self.roots.iter().map(|root| if is_old_copy(root) { ca } else { root }).cloned().collect());
        }
        // One whose client is another cluster's too still works there.
        profile.certificate(owner).is_none_or(|client| client.is_issued_by(ca)).then(|| vec![ca.clone()])
    }
}

/// The kubeconfig in `bytes` with these `parts` of `profile` and these `roots`. Every other field stays.
pub(super) fn updated(
    bytes: &[u8],
    parts: &[EntryPart],
    roots: Option<&[Certificate]>,
    profile: &Profile,
) -> Result<Secret> {
    let change = |part: &mut Part| {
        let Part::Document(document) = part else { return Ok(()) };
        if !is_kubeconfig(document) {
            return Ok(());
        }
        let (cluster, user) = (current(document, "cluster")?.0, current(document, "user")?.0);
        for part in parts {
            let user = document.entry("users").items()[user].entry("user");
            *user.entry(if part.is_key() { KEY } else { CERTIFICATE }) = profile.content(*part)?.to_base64().into();
        }
        if let Some(roots) = roots {
            let pem: String = roots.iter().map(Certificate::to_pem).collect();
            *document.entry("clusters").items()[cluster].entry("cluster").entry(CA) = text::to_base64(pem).into();
        }
        Ok(())
    };
    document::rewrite(text::view(bytes)?.expose(), change).map(Secret::new)
}

/// The item of `clusters` or `users` that the current context names, or else the only one, with its index.
fn current<'a>(document: &'a Node, kind: &str) -> Result<(usize, Field<'a>)> {
    let root = Field::root(document);
    let named = |list: &str, name: Option<&str>| -> Result<Option<(usize, Field<'a>)>> {
        let items = root.key(list)?.items()?;
        let is_only = items.len() == 1;
        let has_name = |item: &Field<'_>| item.node.and_then(|item| item.get("name")?.as_str()) == name;
        Ok(items.into_iter().enumerate().find(|(_, item)| if name.is_some() { has_name(item) } else { is_only }))
    };
    let context = named("contexts", root.key("current-context")?.text()?)?;
    let name = context.map(|(_, context)| context.key("context")?.key(kind)?.text()).transpose()?.flatten();
    named(&format!("{kind}s"), name)?.ok_or_else(|| Error::new(format!("its current context names no {kind} in it")))
}
