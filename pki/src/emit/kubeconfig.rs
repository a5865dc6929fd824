//! Writing a kubeconfig.

use crate::definition::Definition;
use crate::formats::document::Node;
use crate::profile::{Place, Role};
use crate::text::to_base64;
use crate::{Result, Secret};

/// What the administrator's kubeconfig is made of.
pub(crate) fn places() -> [Place; 3] {
    [Role::Ca.certificate(), Role::KubeConfig.certificate(), Role::KubeConfig.key()]
}

pub(crate) struct Kubeconfig<'a> {
    pub(crate) cluster: &'a str,
    pub(crate) server: &'a str,
    pub(crate) user: &'a str,
    pub(crate) ca: &'a str,
    pub(crate) certificate: &'a str,
    pub(crate) key: Key<'a>,
}

pub(crate) enum Key<'a> {
    Inline(&'a Secret),
    /// A file beside the kubeconfig, for a key that only its owner has.
    File(&'a str),
}

/// The administrator's kubeconfig, with the names that aks-engine gives it.
pub(crate) fn admin(definition: &Definition, server: &str) -> Result<Secret> {
    let [ca, certificate, key] = places().map(|place| super::pem(definition, place));
    let cluster = definition.cluster.dns_prefix();
    let (ca, certificate, key) = (ca?.expose(), certificate?.expose(), Key::Inline(key?));
    Kubeconfig { cluster, server, user: &format!("{cluster}-admin"), ca, certificate, key }.to_json()
}

impl Kubeconfig<'_> {
    pub(crate) fn to_json(&self) -> Result<Secret> {
        let named = |name: &str, kind, value| Node::List(vec![Node::map([(kind, value), ("name", name.into())])]);
        let key = match self.key {
            Key::Inline(key) => ("client-key-data", to_base64(key.expose()).into()),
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
