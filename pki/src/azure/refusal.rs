//! Why a vault said no, and what helps.

use azure_core::http::RawResponse;
use serde_json::Value;

use super::{Failure, VaultFault};
use crate::{Error, Input, Remedy};

/// What a vault is asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    GetSecret,
    SetSecret,
    UpdateSecret,
    GetKey,
    Sign,
}

impl Operation {
    /// Goes by the codes alone. The vault's message could quote a value.
    pub(super) fn refused(self, reply: &RawResponse) -> Failure {
        let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        let is_code = |code: &&str| code.len() < 50 && code.bytes().all(|byte| byte.is_ascii_alphabetic());
        let code = body["error"]["innererror"]["code"]
            .as_str()
            .or(body["error"]["code"].as_str())
            .filter(is_code)
            .unwrap_or("no code");
        let status = u16::from(reply.status());
        let (cause, problem, remedy) = match (status, code) {
            (403, "SecretDisabled" | "KeyDisabled") => return self.disabled(),
            (403, "ForbiddenByFirewall") => (
                VaultFault::Firewall,
                "the vault's firewall refused this machine",
                "add this machine's address to the vault's network rules".into(),
            ),
            (403, "ForbiddenByConnection") => (
                VaultFault::Firewall,
                "the vault is closed to public networks",
                "run this where the vault's name resolves to its private endpoint, and list it in NO_PROXY there"
                    .into(),
            ),
            (403, "ForbiddenByGovernancePolicy") => {
                (VaultFault::Denied, "an Azure Policy on the vault forbids it", self.meet_policy())
            }
            (403, _) => self.denied(),
            (404, "SecretNotFound") => (
                VaultFault::Missing,
                "it does not exist",
                "check the name and version, or store the secret again from the cluster's folder".into(),
            ),
            (404, "KeyNotFound") => (VaultFault::Missing, "it does not exist", "check the name and version".into()),
            (409, "ObjectIsDeletedButRecoverable") => (
                VaultFault::NoAccess,
                "a deleted secret still holds that name",
                "recover it with `az keyvault secret recover`, or purge it".into(),
            ),
            (409, "ObjectIsBeingDeleted") => (
                VaultFault::NoAccess,
                "a secret of that name is being deleted",
                "wait until `az keyvault secret list-deleted` shows it, then recover it with \
                 `az keyvault secret recover`, or purge it"
                    .into(),
            ),
            (401, _) => (
                VaultFault::NoAccess,
                "the vault did not accept the token",
                Remedy::manual("check that the tenant is the vault's").or(Input::Cloud(None)),
            ),
            (400, _) => (VaultFault::NoAccess, "the vault rejected the request", Input::VaultApiVersion.into()),
            _ => (
                VaultFault::NoAccess,
                "the vault did not serve the request",
                Remedy::manual("check the vault's name").or(Input::Cloud(None)),
            ),
        };
        Failure::new(cause, Error::new(format!("{problem} (HTTP {status}, {code})")).hint(remedy))
    }

    pub(super) fn disabled(self) -> Failure {
        let noun = self.noun();
        let hint =
            format!("enable it with `az keyvault {noun} set-attributes --enabled true`, or refer to another version");
        Failure::new(VaultFault::Disabled, Error::new("it is disabled").hint(hint))
    }

    fn denied(self) -> (VaultFault, &'static str, Remedy) {
        let (problem, role, permissions) = match self {
            Self::GetSecret => ("this identity may not read it", "Secrets User", "get"),
            Self::SetSecret | Self::UpdateSecret => ("this identity may not write it", "Secrets Officer", "set"),
            Self::GetKey => ("this identity may not read it", "Crypto User", "get and sign for keys"),
            Self::Sign => ("this identity may not sign with it", "Crypto User", "get and sign for keys"),
        };
        let remedy = format!("grant it the role Key Vault {role}, or an access policy with {permissions}");
        (VaultFault::Denied, problem, remedy.into())
    }

    /// Every secret that we write has a content type, which leaves the expiry as what a policy can miss.
    fn meet_policy(self) -> Remedy {
        let ask = Remedy::manual("ask the vault's owner what its policy demands; no role overrides it");
        if matches!(self, Self::SetSecret | Self::UpdateSecret) {
            Remedy::from(Input::SecretExpiry).or(ask)
        } else {
            ask
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::GetSecret | Self::SetSecret | Self::UpdateSecret => "secret",
            Self::GetKey | Self::Sign => "key",
        }
    }
}
