//! `pki export`.

mod formats;

use std::path::Path;

use aks_pki::apimodel::{Cluster, folder};
use aks_pki::check::Refusal;
use aks_pki::definition::{EntryPart, Machine};
use aks_pki::export::{self, EnvStyle, Exporter, Naming, TrustForm};
use aks_pki::plan::STAGES;
use aks_pki::rollout::NodeExport;
use aks_pki::{Error, Secret};

pub(super) use formats::Export;
use formats::{Form, Format};

use super::{Exit, Run};
use crate::args::{CaArgs, Global};
use crate::report::{Context, Receipt};
use crate::status::Status;
use crate::store::{self, Destination, OutputFile, files};
use crate::{input, mask, stages, terminal};

const IMMUTABLE_TYPE: &str = "A Secret's type cannot be changed in place. If the old one is Opaque, use `kubectl replace --force -f`, \
which deletes it and creates this one. The certificate and key are the same bytes.";

const INSTALL: &str = "Copy this folder to the node, run `sudo bash install.sh` there, and delete the copy. The script puts these \
files in /etc/kubernetes/certs and restarts what reads them. `sudo bash install.sh rollback` undoes that.";
const INSTALL_ON_WINDOWS: &str = "On a Windows agent, run install.ps1 in the same way.";
const NEEDS_NAME: &str = "At this stage a kubelet needs a certificate in its own name, and the script refuses to go on without one. \
Export with --node NAME for each node, from a rotation's folder that also holds 2-switch.";

impl Run for Export {
    fn run(&self, global: &Global) -> Exit {
        let common = self.common();
        common.azure.prepare()?;
        let content = match &self.format {
            Format::ArmParameters { merge, .. } => return self.arm_parameters(merge.as_deref(), global),
            Format::CertificateProfile(_) => self.export(global, |exporter| exporter.certificate_profile())?,
            Format::Kubeconfig { server, .. } => {
                self.export(global, |exporter| exporter.kubeconfig(server.as_deref()))?
            }
            Format::Secrets { only, name, namespace, pair, .. } => {
                self.secrets(only, &Naming { name: name.clone(), namespace: namespace.clone() }, pair, global)?
            }
            Format::Node { master, node, .. } => {
                return self.node(master.map_or(Machine::Agent, Machine::Master), node.as_deref(), global);
            }
            Format::Env { only, github: true, .. } => return self.env(only, EnvStyle::GitHub, global),
            Format::Env { only, powershell: true, .. } => return self.env(only, EnvStyle::PowerShell, global),
            Format::Env { only, .. } => return self.env(only, EnvStyle::Shell, global),
            Format::Trust { form, master, agent, .. } => return self.trust(*form, *master, *agent, global),
        };
        store::write_file(common.output()?, content.expose().as_bytes())?.say_aside();
        Ok(Status::Fine)
    }

    fn context(&self) -> Context {
        Context { input: self.common().cluster.given().cloned(), ..Context::default() }
    }
}

impl Export {
    fn export<T>(
        &self,
        global: &Global,
        work: impl FnOnce(&mut Exporter<'_>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.common().output()?;
        self.export_from(input::cluster(self.common().cluster.path()?)?, global, work)
    }

    fn export_from<T>(
        &self,
        cluster: Cluster,
        global: &Global,
        work: impl FnOnce(&mut Exporter<'_>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let common = self.common();
        if !matches!(self.format, Format::Node { .. }) {
            store::check_output(common.output()?)?;
        }
        let mut exporter =
            Exporter { cluster, vaults: &common.azure.source(global), at: global.at(), warnings: Vec::new() };
        let result = work(&mut exporter)?;
        self.context().warn(&exporter.warnings);
        Ok(result)
    }

    fn arm_parameters(&self, merge: Option<&Path>, global: &Global) -> Exit {
        let (output, target) = (self.common().output()?, self.common().cluster.path()?);
        let cluster = input::cluster(target)?;
        let (in_place, other) = match merge {
            Some(path) if files::is_in_place(path, output) => (true, None),
            other => (false, other),
        };
        let other = other.map(|path| files::read(path).map_err(|error| error.within(files::name(path)))).transpose()?;
        let file = OutputFile::open(output)?;
        let existing = if in_place { Some(file.read()?) } else { other };
        let content = self.export_from(cluster, global, |exporter| {
            exporter.arm_parameters(existing.as_ref().map(|bytes| bytes.expose().as_slice()))
        })?;
        file.write(content.expose().as_bytes())?.say_aside();
        Ok(Status::Fine)
    }

    fn secrets(&self, only: &[String], naming: &Naming, pair: &CaArgs, global: &Global) -> Result<Secret, Refusal> {
        let common = self.common();
        common.output()?;
        if let Some(bundle) = pair.bundle()? {
            if common.cluster.given().is_some() {
                return Err(Error::new("give either a TARGET or --ca-cert, not both").into());
            }
            return export::secret_from_pair(&bundle, naming, global.at());
        }
        let target = common.cluster.path()?;
        if input::folder_of(target).is_some() {
            return self.export(global, |exporter| exporter.secrets(only, naming));
        }
        // Read once, as it may be standard input.
        let bytes = files::read(target).map_err(|error| error.within(files::name(target)))?;
        if let Some(converted) = export::convert_secret(bytes.expose(), naming, global.at())? {
            terminal::note(IMMUTABLE_TYPE);
            return Ok(converted);
        }
        let cluster = aks_pki::apimodel::ApiModel::parse(bytes.expose()).and_then(Cluster::new);
        self.export_from(cluster.map_err(|error| error.within(files::name(target)))?, global, |exporter| {
            exporter.secrets(only, naming)
        })
    }

    fn node(&self, machine: Machine, name: Option<&str>, global: &Global) -> Exit {
        let target = self.common().cluster.path()?;
        let stage = stages::own_stage(target).unwrap_or_default();
        let next = Some(stages::rotation(target).join(STAGES[1]))
            .filter(|next| stage == STAGES[0] && name.is_some() && next.is_dir());
        let next = next.map(|next| stages::cluster(&next, &self.common().azure, global)).transpose()?;
        let NodeExport { files, parts, lacks_kubelet_certificate } =
            self.export(global, |exporter| exporter.node(machine, name, stage, next))?;
        let destination = Destination::open(self.common().output()?)?;
        // The folder may be copied to the node as a whole, backups and all.
        let is_foreign = |name: &str| folder::is_foreign_to(machine, name);
        if let Some(path) = destination.find(is_foreign) {
            let error =
                Error::new("it does not belong on this node").hint("give each kind of node a folder of its own");
            return Err(error.within(files::name(&path)).into());
        }
        let row = |part: &EntryPart| {
            vec![part.file_name(), format!("{0}:{0}", part.distribution().owner), format!("{:04o}", part.mode())]
        };
        let mut notes = vec![INSTALL.to_owned()];
        notes.extend((machine == Machine::Agent).then(|| INSTALL_ON_WINDOWS.to_owned()));
        notes.extend(lacks_kubelet_certificate.then(|| NEEDS_NAME.to_owned()));
        let written = Some(destination.write(&files)?);
        Receipt {
            columns: &["file", "owner", "mode"],
            rows: parts.iter().map(row).collect(),
            written,
            notes,
            ..Receipt::default()
        }
        .print(&self.context())
    }

    fn env(&self, only: &[String], style: EnvStyle, global: &Global) -> Exit {
        // The runner prints these variables at the head of every later step.
        if style == EnvStyle::GitHub && mask::is_in_runner() {
            mask::start(store::is_stderr_a_pipe_of_its_own()).map_err(|error| error.within("--github"))?;
        }
        let (content, secrets) = self.export(global, |exporter| exporter.env(only, style))?;
        secrets.iter().try_for_each(mask::register)?;
        let (file, content) = (OutputFile::open(self.common().output()?)?, content.expose().as_bytes());
        if style == EnvStyle::GitHub { file.append(content)? } else { file.write(content)? }.say_aside();
        Ok(Status::Fine)
    }

    fn trust(&self, form: Form, master: bool, agent: bool, global: &Global) -> Exit {
        let common = self.common();
        let form = match form {
            Form::CloudInit if master => TrustForm::MasterCloudInit,
            Form::CloudInit => TrustForm::AgentCloudInit,
            _ if master || agent => return Err(Error::new("--master and --agent go with --as cloud-init").into()),
            Form::Pem => TrustForm::Pem,
            Form::Value => TrustForm::Value,
        };
        let model = common.cluster.given().map(|target| input::apimodel(target)).transpose()?;
        match export::trust(model.as_ref(), common.azure.cloud_roots()?, form, global.at())? {
            Some(roots) => {
                store::write_file(common.output.as_deref().unwrap_or(Path::new("-")), roots.as_bytes())?.say_aside()
            }
            None => terminal::note(
                "This cluster is in one of Microsoft's clouds, which need no extra root. Nothing was written.",
            ),
        }
        Ok(Status::Fine)
    }
}
