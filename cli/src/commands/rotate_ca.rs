//! `pki rotate-ca`.

use std::path::PathBuf;

use aks_pki::Error;
use aks_pki::apimodel::folder::Folder;
use aks_pki::apimodel::{Cluster, OtherSecrets};
use aks_pki::definition::Scope;
use aks_pki::formats::File;
use aks_pki::plan::{Rotation, STAGES};
use clap::Args;

use super::{Exit, Run};
use crate::args::{ClusterArg, Global, KeyArgs, Mode};
use crate::azure::AzureArgs;
use crate::new_ca::RotationArgs;
use crate::report::{Context, Receipt};
use crate::store::{Destination, Written, files};
use crate::{advice, input, terminal};

#[derive(Args)]
#[command(after_help = "\
Examples:
  pki rotate-ca _pki/mycluster -o rotation
  pki rotate-ca _pki/mycluster -o rotation --ca-cert new-ca.crt --ca-key new-ca.key")]
pub(crate) struct RotateCa {
    #[command(flatten)]
    cluster: ClusterArg,
    /// The folder for 1-reissue, 2-switch and 3-finish
    #[arg(short, long, alias = "output-directory", value_name = "DIR", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    #[command(flatten)]
    ca: RotationArgs,
    #[command(flatten)]
    keys: KeyArgs,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    azure: AzureArgs,
}

const ORDER: &str =
    "Every node must have one stage before any gets the next, and other kubeconfigs must move after stage 1.";

impl Run for RotateCa {
    fn run(&self, global: &Global) -> Exit {
        self.azure.prepare()?;
        let target = self.cluster.path()?;
        let folder = self.output.as_deref().filter(|_| !self.mode.dry_run);
        let resumed = folder.map_or(Ok(None), Destination::open_if_interrupted)?;
        let (model, beside) = input::with_files(target)?;
        let mut cluster =
            Cluster::new(model).map_err(|error| error.within(files::name(&input::apimodel_path(target))))?;
        self.azure.resolve(&mut cluster, &Scope::All, OtherSecrets::None, global);
        cluster.take_over_files(&beside)?;
        let settings = self.keys.settings(global.issue_time());
        let (rotation, ca_notes) = self.ca.plan(&cluster, settings, &self.mode, &self.azure, global)?;
        let stages = rotation.stages();
        let destination = resumed.map(Ok).or_else(|| folder.map(Destination::open)).transpose()?;
        let taken = self
            .output
            .iter()
            .flat_map(|directory| STAGES.into_iter().chain([stages[0].0]).map(|stage| directory.join(stage)))
            .find(|stage| stage.exists());
        let mut receipt = match (destination, taken) {
            (Some(destination), Some(_)) if destination.finished_same_run => {
                Receipt { written: Some(Written::default()), ..Receipt::default() }
            }
            (_, Some(stage)) => {
                let error = Error::new("it exists, and its CA may be in use")
                    .hint("go on with that rotation, or write to another folder");
                return Err(error.within(files::name(&stage)).into());
            }
            (Some(destination), None) => write(&cluster, &rotation, &destination)?,
            (None, None) => {
                let last = rotation.rehearsal().carry_out(&|_, _| {})?.pop();
                Receipt {
                    warnings: last.map(|last| cluster.after(last).1).unwrap_or_default(),
                    ..Receipt::of_steps(rotation.plan.steps())
                }
            }
        };
        for (stage, changed) in &stages {
            receipt.note_nodes(&format!("{stage}: "), changed);
        }
        receipt.next = self
            .output
            .as_ref()
            .map(|folder| format!("pki rollout {} --ssh USER@MASTER", terminal::shell_word(folder)));
        receipt.notes.extend(
            rotation.plan.notes().into_iter().map(advice::note).chain((stages.len() > 1).then(|| ORDER.to_owned())),
        );
        receipt.notes.extend(ca_notes);
        receipt.print(&self.context())
    }

    fn context(&self) -> Context {
        Context { input: self.cluster.given().cloned(), output: None, format: self.mode.format }
    }
}

fn write(
    cluster: &Cluster,
    rotation: &Rotation,
    destination: &Destination,
) -> Result<Receipt, aks_pki::check::Refusal> {
    let stages = terminal::with_progress(|progress| rotation.carry_out(progress))?;
    let (mut files, mut receipt) = (Vec::new(), Receipt::default());
    for ((stage, _), completed) in rotation.stages().into_iter().zip(stages) {
        let (cluster, warnings) = cluster.after(completed);
        let in_stage = |file: File| File { name: format!("{stage}/{}", file.name), ..file };
        files.extend(Folder::default().updates(&cluster)?.into_iter().map(in_stage));
        receipt = Receipt {
            warnings,
            ..Receipt::of_cluster(cluster.definition(), rotation.plan.steps(), Written::default())
        };
    }
    Ok(Receipt { written: Some(destination.write(&files)?), ..receipt })
}
