//! `pki push`.

use std::path::PathBuf;

use aks_pki::Period;
use aks_pki::apimodel::ApiModel;
use aks_pki::apimodel::push::{self, State};
use aks_pki::apimodel::{Cluster, OtherSecrets};
use aks_pki::definition::Scope;
use aks_pki::formats::reference::VaultId;
use clap::Args;
use jiff::Timestamp;

use super::{Exit, Run};
use crate::args::{ClusterArg, Global, Mode};
use crate::azure::AzureArgs;
use crate::report::{Context, Receipt};
use crate::status::Status;
use crate::store::{self, OutputFile, files};
use crate::{input, terminal};

#[derive(Args)]
#[command(after_help = "\
Example:
  pki push _pki/mycluster --vault \"$(az keyvault show --name myvault --query id -o tsv)\" -o cluster.refs.json")]
pub(crate) struct Push {
    #[command(flatten)]
    cluster: ClusterArg,
    /// The vault's resource ID
    #[arg(long, value_name = "ID")]
    vault: VaultId,
    /// The apimodel of references, or - for standard output
    #[arg(short, long, value_name = "FILE", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    /// Give the secrets an expiry date this far ahead, such as 90d or 1y
    #[arg(long, value_name = "PERIOD")]
    expires_in: Option<Period>,
    /// Leave in the apimodel the secrets that aks-engine cannot take by reference, such as etcdEncryptionKey
    #[arg(long)]
    keep_inline: bool,
    /// Add new versions even to the secrets of another CA, or to another etcdEncryptionKey
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    azure: AzureArgs,
}

const AFTERWARDS: &str = "aks-engine's scale, addpool and rotate-certs cannot work from references: run `pki fetch` first. \
For deploy, the vault must be enabled for template deployment.";

const NEEDS_FETCH: &str = "aks-engine cannot take some of these secrets by reference, so it rejects this apimodel: run `pki fetch` first, \
and give it the result. With --keep-inline they stay in the apimodel.";

impl Run for Push {
    fn run(&self, global: &Global) -> Exit {
        self.azure.prepare()?;
        let target = self.cluster.path()?;
        let output = self.output.as_ref().filter(|_| !self.mode.dry_run);
        let in_place = output.filter(|path| files::is_in_place(&input::apimodel_path(target), path));
        let in_place = in_place.map(|path| OutputFile::open(path)).transpose()?;
        let mut cluster = match &in_place {
            Some(file) => file.parse(|bytes| Cluster::new(ApiModel::parse(bytes)?))?,
            None => input::cluster(target)?,
        };
        // An output that cannot be written is better known before the vault changes.
        output.map(|path| store::check_output(path)).transpose()?;
        cluster.resolve(&Scope::All, OtherSecrets::None, &self.azure.source(global), global.at());
        let model = cluster.apimodel();
        let mut push = push::Push::new(cluster, &self.vault, global.at())?;
        if !self.keep_inline {
            let hint = "pass --keep-inline, and keep the apimodel private";
            push.add_fetch_only_secrets().map_err(|error| error.hint(hint))?;
        }
        if let Some(period) = self.expires_in {
            push.expire_at(period.after(Timestamp::now()))?;
        }
        let vaults = self.azure.source(global)(&model).map_err(|failure| push.unreachable(&failure))?;
        push.compare(&vaults, self.force, global.at())?;
        if output.is_some() {
            push.store(&vaults)?;
        }
        let (apimodel, inline) = push.apimodel()?;
        let written = match in_place {
            Some(file) => Some(file.write(apimodel.expose().as_bytes())?),
            None => output.map(|path| store::write_file(path, apimodel.expose().as_bytes())).transpose()?,
        };
        let stays = inline.iter().map(|field| match self.keep_inline {
            true => {
                format!("{field} stays inline, since aks-engine takes no reference there: keep the apimodel private.")
            }
            false => format!("{field} was not moved to the vault and may hold a secret, or a copy of one: look at it before you commit."),
        });
        let afterwards = if push.needs_fetch() { NEEDS_FETCH } else { AFTERWARDS };
        let notes: Vec<String> = stays.chain([afterwards.to_owned()]).collect();
        if output.is_some_and(|path| files::is_stdin(path)) {
            self.context().warn(&push.warnings);
            notes.iter().for_each(terminal::note);
            return Ok(Status::Fine);
        }
        let row = |upload: &push::Upload| {
            let state = match upload.state {
                State::New => "new",
                State::Changed => "new version",
                State::Unchanged => "unchanged",
                State::NewAttributes => "new attributes",
            };
            vec![upload.field.clone(), upload.name().to_owned(), state.to_owned()]
        };
        let rows = push.uploads.iter().map(row).collect();
        Receipt { columns: &["field", "secret", "status"], rows, written, notes, warnings: push.warnings, next: None }
            .print(&self.context())
    }

    fn context(&self) -> Context {
        Context { input: self.cluster.given().cloned(), output: None, format: self.mode.format }
    }
}
