//! A sandbox that is signed in to the stand-in.

use std::ops::{Deref, DerefMut};

use serde_json::{Value, json};

use super::stand_in::{CLIENT_SECRET, Key, Reply, StandIn};
use super::{Run, Sandbox};

pub(crate) const PORTAL: &str = "https://portal.local.hub.test/";

pub(crate) fn vault_id(vault: &str) -> String {
    format!(
        "/subscriptions/11111111-2222-3333-4444-555555555555/resourceGroups/rg/providers/Microsoft.KeyVault/vaults/{vault}"
    )
}

pub(crate) struct Cloud {
    sandbox: Sandbox,
    pub(crate) server: StandIn,
}

impl Cloud {
    /// With the cluster `c`, and the cloud's root in `tls/root.crt`.
    pub(crate) fn new() -> Self {
        Self::around(Sandbox::with_cluster())
    }

    pub(crate) fn around(mut sandbox: Sandbox) -> Self {
        sandbox.pki("issue ca root --key-type p256 -o tls").ok();
        let names = "*.hub.test,*.local.hub.test,*.vault.local.hub.test";
        sandbox.pki(&format!("issue server hub.test --san {names} --ca-cert tls/root.crt --ca-key tls/root.key --key-type p256 -o tls")).ok();
        let server = StandIn::start(&sandbox.path("tls/hub.test.crt"), &sandbox.path("tls/hub.test.key"));
        let proxy = format!("http://127.0.0.1:{}", server.port);
        let variables =
            [("AZURE_TENANT_ID", "tenant"), ("AZURE_CLIENT_ID", "client"), ("AZURE_CLIENT_SECRET", CLIENT_SECRET)];
        for (name, value) in [("HTTPS_PROXY", proxy.as_str()), ("PKI_CLOUD", PORTAL)].into_iter().chain(variables) {
            sandbox.set(name, value);
        }
        Self { sandbox, server }
    }

    /// With `c` in the vault `kv1`, and its references in `refs.json`.
    pub(crate) fn pushed() -> Self {
        let cloud = Self::new();
        cloud.push("c").ok();
        cloud.server.state().log.clear();
        cloud
    }

    pub(crate) fn push(&self, arguments: &str) -> Run {
        self.online(&format!("push {arguments} --vault {} -o refs.json", vault_id("kv1")))
    }

    /// Runs `pki` trusting the cloud's root, and asserts that nothing that was planted shows.
    #[track_caller]
    pub(crate) fn online(&self, arguments: &str) -> Run {
        let run = self.pki(&format!("{arguments} --cloud-root tls/root.crt --verbose"));
        let key = self.read("c/ca.key");
        run.hides("planted").hides(super::key_line(&key)).hides(&super::base64(&key)[60..100])
    }

    /// Stores a new version, and gives the unpinned reference.
    pub(crate) fn store(&self, vault: &str, name: &str, value: &str) -> String {
        self.store_with(vault, name, value, json!({"enabled": true}))
    }

    pub(crate) fn store_with(&self, vault: &str, name: &str, value: &str, attributes: Value) -> String {
        self.server
            .state()
            .secrets
            .entry((vault.to_owned(), name.to_lowercase()))
            .or_default()
            .push((value.to_owned(), attributes));
        format!("{}/secrets/{name}", vault_id(vault))
    }

    /// Imports a PEM file as a new version of a key, and gives the unpinned URL. It needs the `openssl` command.
    /// The vault keeps a copy of its own, outside the sandbox. `requests("/sign")` counts the signatures.
    pub(crate) fn import_key(&self, vault: &str, name: &str, file: &str) -> String {
        let key = Key::import(&self.path(file));
        self.server.state().keys.entry((vault.to_owned(), name.to_lowercase())).or_default().push(key);
        format!("https://{vault}.vault.local.hub.test/keys/{name}")
    }

    pub(crate) fn fail(&self, requests_with: &str, reply: Reply, times: usize) {
        self.server.state().faults.push((requests_with.to_owned(), reply, times));
    }

    pub(crate) fn requests(&self, with: &str) -> usize {
        self.server
            .state()
            .log
            .iter()
            .filter(|request| format!("{} {}{}", request.method, request.host, request.path).contains(with))
            .count()
    }
}

impl Deref for Cloud {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Cloud {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}
