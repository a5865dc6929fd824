//! The key under which the API server encrypts Secrets in etcd.
//!
//! aks-engine makes another on every run when the apimodel has none, and a cluster cannot read its Secrets under any key
//! but its first. So a new cluster gets one here, and a cluster that may be running never does.

use ring::rand::{SecureRandom, SystemRandom};

use super::ApiModel;
use crate::check::{Finding, Problem};
use crate::formats::document::Node;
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
