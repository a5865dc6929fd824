//! The key under which the API server encrypts Secrets in etcd.
//!
//! aks-engine makes another on every run when the apimodel has none, and a cluster cannot read its Secrets under any key
//! but its first. So a new cluster gets one here, and a cluster that may be running never does.

use jiff::Timestamp;
use ring::rand::{SecureRandom, SystemRandom};

use super::{ApiModel, Cluster, VaultSource, parameters};
use crate::check::{Finding, Problem, Refusal, refuse_faults};
use crate::formats::document::Node;
use crate::formats::is_placeholder;
use crate::{Error, Result, text};

impl ApiModel {
    /// Whether the cluster encrypts its Secrets, and the apimodel has neither the key nor a reference to it.
    pub fn lacks_encryption_key(&self) -> Result<bool> {
        let is_on = self.field("orchestratorProfile.kubernetesConfig.enableDataEncryptionAtRest")?.flag()?;
        Ok(is_on == Some(true) && self.etcd_encryption_key()?.text() == Ok(None))
    }

    pub(super) fn generate_encryption_key(&mut self) -> Result<()> {
        let mut key = zeroize::Zeroizing::new([0; 32]);
        SystemRandom::new().fill(key.as_mut_slice()).map_err(Error::crypto)?;
        self.set_etcd_encryption_key(text::to_base64(key.as_slice()));
        Ok(())
    }

    /// The key, or the object that refers to it.
    pub(super) fn encryption_key(&self) -> Option<Node> {
        self.etcd_encryption_key().ok()?.node.cloned()
    }

    /// For an apimodel that has certificates.
    pub(super) fn missing_encryption_key(&self) -> Result<Option<Finding>> {
        let remedy = format!(
            "copy it from _output/{}/apimodel.json, which `aks-engine deploy` wrote, or from `secret:` in a master's \
             /etc/kubernetes/encryption-config.yaml; only if the cluster was never deployed, make one with \
             `openssl rand -base64 32`",
            self.dns_prefix()?
        );
        let finding = Finding::from(Problem::EncryptionKeyMissing).in_field(self.etcd_encryption_key()?.path);
        Ok(self.lacks_encryption_key()?.then(|| finding.remedy(remedy)))
    }
}

impl Cluster {
    /// Refuses to replace the key in ARM parameters, with which the cluster may have been deployed.
    pub(crate) fn refuse_other_encryption_key(
        &mut self,
        parameters: &[u8],
        vaults: VaultSource<'_>,
        at: Timestamp,
    ) -> Result<(), Refusal> {
        let Some((_, key)) = self.encryption_keys_with(parameters) else { return Ok(()) };
        let mut deployed = self.model.clone();
        deployed.set_etcd_encryption_key(key);
        self.resolve_encryption_keys(&deployed, vaults, at);
        refuse_faults(self.encryption_key_lost_from(&deployed)?.map(other_key)).map(drop)
    }

    /// The same finding without reading a vault, so only for two keys that are inline.
    pub(super) fn other_encryption_key(&self, parameters: &[u8]) -> Option<Finding> {
        let (own, theirs) = self.encryption_keys_with(parameters)?;
        (own.as_str()? != theirs.as_str()?).then(|| other_key(super::secrets::ENCRYPTION_KEY.to_owned()))
    }

    /// The apimodel's key and the one in ARM parameters, if both have one.
    fn encryption_keys_with(&self, parameters: &[u8]) -> Option<(Node, Node)> {
        let is_real = |key: &Node| key.as_str().is_none_or(|text| !text.is_empty() && !is_placeholder(text));
        self.model
            .encryption_key()
            .filter(is_real)
            .zip(parameters::read_encryption_key(parameters).ok()?.filter(is_real))
    }
}

fn other_key(field: String) -> Finding {
    let (first, second) = ("the apimodel".to_owned(), "the parameters file".to_owned());
    let finding = Finding::from(Problem::SourcesDiffer { what: "encryption key".to_owned(), first, second });
    finding
        .in_field(field)
        .remedy("a cluster can read its Secrets only with the key that it was deployed with, so put that in both")
}
