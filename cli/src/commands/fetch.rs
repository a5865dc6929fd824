//! `pki fetch`.

use std::path::PathBuf;

use aks_pki::apimodel::OtherSecrets;
use aks_pki::apimodel::folder;
use aks_pki::azure::CloudChoice;
use aks_pki::check::{Refusal, vault_findings};
use aks_pki::definition::Scope;
use aks_pki::formats::reference::SecretId;
use aks_pki::{Error, SecretBytes, text};
use clap::Args;

use super::{Exit, Run};
use crate::args::{ClusterArg, Global, Mode};
use crate::azure::AzureArgs;
use crate::report::{Context, Receipt};
use crate::status::Status;
use crate::store::{self, Destination, OutputFile, files};
use crate::{input, mask};

#[derive(Args)]
#[command(mut_arg("target", |target| target.help("An apimodel, or one secret's resource ID or URL")), after_help = "\
Examples:
  pki fetch cluster.refs.json -o cluster
  pki fetch https://myvault.vault.azure.net/secrets/mycluster-caCertificate --decode -o ca.crt

Sign-in, in this order: AZURE_CLIENT_SECRET, AZURE_CLIENT_CERTIFICATE_PATH or AZURE_FEDERATED_TOKEN_FILE (each with
AZURE_CLIENT_ID and AZURE_TENANT_ID); GitHub Actions OIDC; an Azure Pipelines service connection; the Azure CLI.")]
pub(crate) struct Fetch {
    #[command(flatten)]
    source: ClusterArg,
    /// The folder for an apimodel; the file, or - for standard output, for one secret
    #[arg(short, long, alias = "output-directory", value_name = "PATH")]
    output: PathBuf,
    /// Decode one secret's base64
    #[arg(long)]
    decode: bool,
    /// Replace other keys or another value at the output, keeping a backup
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    azure: AzureArgs,
}

impl Run for Fetch {
    fn run(&self, global: &Global) -> Exit {
        self.azure.prepare()?;
        if let Some(reference) = self.reference() {
            return self.one_secret(&reference.parse()?, global);
        } else if self.decode {
            return Err(Error::new("--decode is for one secret; an apimodel's values are decoded anyway").into());
        }
        let source = self.source.path()?;
        files::refuse_same(&input::apimodel_path(source), &self.output.join(folder::APIMODEL))?;
        let mut cluster = input::cluster(source)?;
        self.azure.resolve(&mut cluster, &Scope::All, OtherSecrets::All, global);
        let destination = (!self.mode.dry_run).then(|| Destination::open(&self.output)).transpose()?;
        let existing = input::existing(destination.as_ref(), &self.output)?;
        if let Ok(Some(earlier)) = existing.apimodel() {
            cluster.resolve_encryption_keys(&earlier, &self.azure.source(global), global.at());
        }
        let (files, warnings) = existing.fetched(&mut cluster, global.at(), self.force)?;
        let written = destination.map(|destination| destination.write_cluster(&files)).transpose()?;
        Receipt { written, warnings, ..Receipt::of_cluster(cluster.definition(), &[], store::Written::default()) }
            .print(&self.context())
    }

    fn context(&self) -> Context {
        let input = self.source.given().filter(|_| self.reference().is_none()).cloned();
        Context { input, output: Some(self.output.clone()), format: self.mode.format }
    }
}

impl Fetch {
    fn reference(&self) -> Option<&str> {
        self.source.given()?.to_str().filter(|text| SecretId::is_meant(text))
    }

    fn one_secret(&self, secret: &SecretId, global: &Global) -> Exit {
        store::check_output(&self.output)?;
        let value = self
            .azure
            .connect(|| CloudChoice::of_secret(secret), global)
            .and_then(|vaults| vaults.value(secret, global.at()));
        let value = value
            .map_err(|failure| Refusal::Findings(vault_findings(vec![(None, secret.clone(), failure)], "read")))?;
        mask::register(&value)?;
        let bytes: SecretBytes = match self.decode {
            true => text::from_base64(value.expose())
                .ok_or_else(|| Error::new(format!("{secret} is not base64")).hint("leave out --decode"))?,
            false => value.into(),
        };
        if let (true, Ok(decoded)) = (self.decode, text::decode(bytes.expose())) {
            mask::register(&decoded)?;
        }
        let to_file = !files::is_stdin(&self.output);
        if self.mode.dry_run && !self.force {
            OutputFile::refuse_taken(&self.output, bytes.expose())?;
        }
        let write = || OutputFile::open(&self.output)?.write_new(bytes.expose(), self.force);
        let written = (!self.mode.dry_run).then(write).transpose()?;
        if to_file { Receipt { written, ..Receipt::default() }.print(&self.context()) } else { Ok(Status::Fine) }
    }
}
