//! The report of a command that writes: what it planned or did, and what comes next.

use aks_pki::check::{Finding, Stop};
use aks_pki::definition::Definition;
use aks_pki::plan::{Action, Step};
use aks_pki::profile::{Machine, Place, Role};
use serde_json::{Map, Value, json};

use super::{Context, JSON_VERSION, count, date, names};
use crate::args::Format;
use crate::status::Status;
use crate::store::Written;
use crate::terminal::Page;

#[derive(Default)]
pub(crate) struct Receipt {
    /// In lower case, as they are also the keys of the JSON.
    pub(crate) columns: &'static [&'static str],
    pub(crate) rows: Vec<Vec<String>>,
    /// `None` for a dry run.
    pub(crate) written: Option<Written>,
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<Finding>,
    pub(crate) next: Option<String>,
}

impl Receipt {
    /// What a plan would do.
    pub(crate) fn of_steps(steps: &[Step]) -> Self {
        let rows = steps
            .iter()
            .map(|step| vec![step.role.to_string(), step.action.to_string(), step.reason.clone()])
            .collect();
        Self { columns: &["role", "action", "reason"], rows, ..Self::default() }
    }

    /// What a cluster holds after `steps`.
    pub(crate) fn of_cluster(definition: &Definition, steps: &[Step], written: Written) -> Self {
        let outcome = |action| match action {
            Action::Keep => "kept",
            Action::Issue => "issued",
            Action::Renew | Action::Refit => "renewed",
            Action::Adopt => "given",
            Action::Replace => "new key",
            Action::Drop => "dropped",
        };
        let row = |role: Role, action: &str| {
            let certificate = definition.profile().certificate(role);
            let key = certificate.map(|certificate| certificate.public_key().kind().to_string());
            vec![
                role.to_string(),
                key.unwrap_or_default(),
                certificate.map(|certificate| date(certificate.not_after())).unwrap_or_default(),
                action.to_owned(),
            ]
        };
        let rows = match steps {
            [] => definition.roles().map(|role| row(role, "fetched")).collect(),
            _ => steps.iter().map(|step| row(step.role, outcome(step.action))).collect(),
        };
        Self { columns: &["role", "key", "expires", "status"], rows, written: Some(written), ..Self::default() }
    }

    /// Says which nodes need which of the `changed` files.
    pub(crate) fn note_nodes(&mut self, prefix: &str, changed: &[Place], masters: usize) {
        let on =
            |machine: Machine| machine.places().into_iter().filter(|place| changed.contains(place)).collect::<Vec<_>>();
        let (common, _): (Vec<Place>, Vec<Place>) =
            on(Machine::Master(0)).into_iter().partition(|place| !matches!(place.role, Role::EtcdPeer(_)));
        let own = (0..masters).map(Machine::Master).map(|master| {
            (master.to_string(), on(master).into_iter().filter(|place| !common.contains(place)).collect())
        });
        let groups = [("every master".to_owned(), common.clone())]
            .into_iter()
            .chain(own)
            .chain([(Machine::Agent.to_string(), on(Machine::Agent))]);
        for (who, places) in groups.filter(|(_, places)| !places.is_empty()) {
            self.notes.push(format!(
                "{prefix}Copy to {who}: {}",
                places.iter().map(|place| place.file_name()).collect::<Vec<_>>().join(", ")
            ));
        }
        if changed.iter().any(|place| place.role == Role::KubeConfig || *place == Role::Ca.certificate()) {
            self.notes.push(format!("{prefix}Replace the admin kubeconfig, also ~/.kube/config on every master."));
        }
    }

    pub(crate) fn print(self, context: &Context) -> Result<Status, Stop> {
        if context.format == Format::Json {
            Page::json(&self.to_json(context)).print()?;
            return Ok(Status::Fine);
        }
        context.warn(&self.warnings);
        let mut page = Page::default();
        if !self.rows.is_empty() {
            page.table(self.columns, self.rows);
            page.line("");
        }
        self.written
            .as_ref()
            .map_or_else(|| vec!["Dry run: nothing was written.".to_owned()], Written::lines)
            .iter()
            .for_each(|line| page.line(line));
        self.notes.iter().for_each(|note| page.line(note));
        self.next.iter().for_each(|next| page.line(format_args!("Next: {next}")));
        page.print()?;
        Ok(Status::Fine)
    }

    fn to_json(&self, context: &Context) -> Value {
        let row = |cells: &Vec<String>| {
            self.columns.iter().zip(cells).map(|(key, cell)| ((*key).to_owned(), json!(cell))).collect::<Map<_, _>>()
        };
        json!({
            "version": JSON_VERSION,
            "result": Status::Fine.as_str(),
            "dryRun": self.written.is_none(),
            "items": self.rows.iter().map(row).collect::<Vec<_>>(),
            "written": self.written.as_ref().map(|written| names(&written.files)).unwrap_or_default(),
            "backup": self.written.as_ref().and_then(|written| Some(written.backup.as_ref()?.to_string_lossy())),
            "notes": self.notes,
            "next": self.next,
            "findings": self.warnings.iter().map(|finding| context.locate(finding).to_json()).collect::<Vec<_>>(),
        })
    }
}

impl Written {
    pub(crate) fn lines(&self) -> Vec<String> {
        let wrote = match self.files.as_slice() {
            [] => "No file changed.".to_owned(),
            [only] => format!("Wrote {}.", only.display()),
            [first, ..] => {
                let folder = first
                    .ancestors()
                    .find(|folder| self.files.iter().all(|file| file.starts_with(folder)))
                    .unwrap_or(first);
                format!("Wrote {} in {}.", count(self.files.len(), "file"), folder.display())
            }
        };
        [wrote]
            .into_iter()
            .chain(self.backup.as_ref().map(|backup| format!("What was replaced is in {}.", backup.display())))
            .collect()
    }

    /// For commands whose standard output may carry data.
    pub(crate) fn say_aside(&self) {
        self.lines().iter().filter(|_| !self.files.is_empty()).for_each(crate::terminal::note);
    }
}
