//! The flags that choose a cluster's new CA, or the parent that signs it.

use std::path::{Path, PathBuf};

use aks_pki::apimodel::{self, Cluster};
use aks_pki::check::Refusal;
use aks_pki::plan::{NewCa, Replacement, Rotation, Settings};
use aks_pki::x509::{Authority, Certificate, Issuer};
use aks_pki::{Error, Input, Remedy, Result};
use clap::Args;

use crate::args::{CaArgs, Global, Mode};
use crate::azure::AzureArgs;
use crate::input::{self, Passwords};

const OWN_CA: &str = "This CA's key goes to every master, and every client certificate under it opens etcd. \
If it signs for anything else, give it with --parent-cert instead, which makes a dedicated intermediate.";

const PARENT_IS_OLD_CA: &str = "The parent is the cluster's old CA, so stage 1 still holds its key, as the masters do. \
After the rotation, delete stage 1, the old folder and the masters' backups, and tell the CA's owner where its key has been.";

#[derive(Args)]
pub(crate) struct ParentArgs {
    /// The CA that signs the cluster's CA, in any form that --ca-cert takes; nothing of its key is stored
    #[arg(long, value_name = "FILE")]
    parent_cert: Option<PathBuf>,
    /// The parent's private key, or the URL of a Key Vault key
    #[arg(long, value_name = "FILE|URL", requires = "parent_cert")]
    parent_key: Option<PathBuf>,
}

impl ParentArgs {
    pub(crate) fn issuer(
        &self,
        passwords: &Passwords,
        mode: &Mode,
        azure: &AzureArgs,
        global: &Global,
    ) -> Result<Option<Issuer>> {
        passwords.protect_file();
        let Some(certificate) = &self.parent_cert else { return Ok(None) };
        let read = issuer(certificate, self.parent_key.as_deref(), passwords, mode, azure, global);
        let with_own_flag = |error: Error| match error.remedy {
            Some(Remedy::Give(Input::CaKey)) => error.hint("give its file, or its Key Vault URL, with --parent-key"),
            _ => error,
        };
        read.map(Some).map_err(|error| with_own_flag(error).within("--parent-cert"))
    }
}

/// A CA whose key is in a file or in a vault. A dry run reads a vault's key, and signs nothing with it.
pub(crate) fn issuer(
    certificate: &Path,
    key: Option<&Path>,
    passwords: &Passwords,
    mode: &Mode,
    azure: &AzureArgs,
    global: &Global,
) -> Result<Issuer> {
    let Some(url) = key.and_then(as_url) else {
        return Issuer::from_bundle(&input::pair(certificate, key, passwords)?);
    };
    let certificates = input::pair(certificate, None, passwords)?.certificates;
    let issuer = Issuer::new(&certificates, azure.vault_key(url, global)?)?;
    if mode.dry_run { issuer.rehearsal() } else { Ok(issuer) }
}

fn as_url(key: &Path) -> Option<&str> {
    key.to_str().filter(|key| key.contains("://"))
}

#[derive(Args)]
#[command(mut_arg("parent_cert", |flag| flag.conflicts_with("ca_cert")))]
pub(crate) struct NewCaArgs {
    #[command(flatten)]
    parent: ParentArgs,
    #[command(flatten)]
    given: CaArgs,
    /// Accept, as the cluster's own CA, an AD CS authority that also signs for others
    #[arg(long)]
    shared_ca: bool,
}

impl NewCaArgs {
    /// The CA that is to be the cluster's own, with the key that the masters need, and the certificates that came with it.
    pub(crate) fn authority(&self) -> Result<(Option<Authority>, Vec<Certificate>)> {
        if self.given.ca_key.as_deref().and_then(as_url).is_some() {
            let error = Error::new("the masters need the key of the cluster's CA, and a vault's key cannot be read");
            return Err(error.hint(Remedy::UseAsParent).within("--ca-key"));
        }
        let with_parent_flags = |error: Error| match error.remedy {
            Some(Remedy::Give(Input::CaKey)) => error.hint(Remedy::from(Input::CaKey).or(Remedy::UseVaultKeyAsParent)),
            _ => error,
        };
        let Some(bundle) = self.given.bundle()? else { return Ok((None, Vec::new())) };
        let authority =
            Authority::from_bundle(&bundle).map_err(|error| with_parent_flags(error).within("--ca-cert"))?;
        Ok((Some(authority), bundle.certificates))
    }

    pub(crate) fn parent(&self, mode: &Mode, azure: &AzureArgs, global: &Global) -> Result<Option<Issuer>> {
        self.parent.issuer(&self.given.passwords, mode, azure, global)
    }

    pub(crate) fn settings(&self, settings: Settings) -> Settings {
        Settings { accepts_shared_ca: self.shared_ca, ..settings }
    }

    pub(crate) fn note(&self) -> Option<String> {
        self.given.ca_cert.as_ref().map(|_| OWN_CA.to_owned())
    }
}

#[derive(Args)]
pub(crate) struct RotationArgs {
    /// Replace every key too, after a leak; this invalidates all service-account tokens
    #[arg(long)]
    new_key: bool,
    #[command(flatten)]
    ca: NewCaArgs,
    /// Make a self-signed CA although the old one is an intermediate
    #[arg(long, conflicts_with_all = ["parent_cert", "ca_cert"])]
    self_signed: bool,
    /// Write one stage, with an outage, when the old CA cannot cross-sign: its key is lost, it has expired, or its path length is 0
    #[arg(long)]
    at_once: bool,
}

impl RotationArgs {
    /// The rotation, and what to tell the user about its new CA.
    pub(crate) fn plan(
        &self,
        cluster: &Cluster,
        settings: Settings,
        mode: &Mode,
        azure: &AzureArgs,
        global: &Global,
    ) -> Result<(Rotation, Vec<String>), Refusal> {
        let (given, chain) = self.ca.authority()?;
        let ca = match (given, self.ca.parent(mode, azure, global)?) {
            (Some(given), _) => NewCa::Given(given),
            (_, Some(parent)) => NewCa::Under(parent),
            _ if self.self_signed => NewCa::SelfSigned,
            _ => NewCa::LikeOld,
        };
        let wanted = Replacement { ca, new_key: self.new_key, at_once: self.at_once };
        let mut rotation =
            Rotation::new(cluster.definition().clone(), apimodel::ca(), wanted, self.ca.settings(settings))?;
        rotation.plan = rotation.plan.within(chain);
        let old_key = rotation.first_stage_holds_parent_key().then(|| PARENT_IS_OLD_CA.to_owned());
        Ok((rotation, self.ca.note().into_iter().chain(old_key).collect()))
    }
}
