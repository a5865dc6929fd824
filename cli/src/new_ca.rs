//! The flags that choose the CA which a cluster moves to.

use aks_pki::apimodel::{self, Cluster};
use aks_pki::check::Refusal;
use aks_pki::plan::{Rotation, Settings};
use clap::Args;

use crate::args::{CaArgs, Global, Mode};
use crate::azure::AzureArgs;

pub(crate) const OWN_CA: &str = "This CA's key goes to every master, and every client certificate under it opens etcd. \
If it signs for anything else, use a dedicated intermediate instead: `pki issue ca`.";

#[derive(Args)]
pub(crate) struct RotationArgs {
    /// Replace every key too, after a leak; this invalidates all service-account tokens
    #[arg(long)]
    new_key: bool,
    #[command(flatten)]
    ca: CaArgs,
}

impl RotationArgs {
    /// The rotation, and what to tell the user about its new CA.
    pub(crate) fn plan(
        &self,
        cluster: &Cluster,
        settings: Settings,
        _: &Mode,
        _: &AzureArgs,
        _: &Global,
    ) -> Result<(Rotation, Vec<String>), Refusal> {
        let rotation =
            Rotation::new(cluster.definition().clone(), apimodel::ca(), self.ca.authority()?, self.new_key, settings)?;
        Ok((rotation, self.ca.ca_cert.iter().map(|_| OWN_CA.to_owned()).collect()))
    }
}
