//! The report of a command that writes: what it planned or did, and what comes next.

use aks_pki::check::{Finding, Refusal};
use aks_pki::definition::Definition;
use aks_pki::definition::{Entry, EntryPart, Holders, Process};
use aks_pki::plan::{Action, Reason, Step};
use serde_json::{Map, Value, json};

use super::{Context, JSON_VERSION, count, date, names};
use crate::args::Format;
use crate::shell::path_text;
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
        let reason = |reason: &Reason| match reason {
            Reason::NotDue => String::new(),
            Reason::Exists => "exists".to_owned(),
            Reason::Missing => "missing".to_owned(),
            Reason::Recovered => "recovered".to_owned(),
            Reason::Requested => "asked for".to_owned(),
            Reason::Findings(codes) => codes.iter().map(|code| code.as_str()).collect::<Vec<_>>().join(", "),
            Reason::NoSuchMaster => "no such master".to_owned(),
            Reason::NewCa => "the new CA".to_owned(),
        };
        let row = |step: &Step| vec![step.entry.to_string(), verb(step.action).0.to_owned(), reason(&step.reason)];
        let rows = steps.iter().map(row).collect();
        Self { columns: &["role", "action", "reason"], rows, ..Self::default() }
    }

    /// What a cluster holds after `steps`.
    pub(crate) fn of_cluster(definition: &Definition, steps: &[Step], written: Written) -> Self {
        let row = |entry: Entry, action: &str| {
            let certificate = definition.profile().certificate(entry);
            let key = certificate.map(|certificate| certificate.public_key().kind().to_string());
            vec![
                entry.to_string(),
                key.unwrap_or_default(),
                certificate.map(|certificate| date(certificate.not_after())).unwrap_or_default(),
                action.to_owned(),
            ]
        };
        let rows = match steps {
            [] => definition.entries().map(|entry| row(entry, "fetched")).collect(),
            _ => steps.iter().map(|step| row(step.entry, verb(step.action).1)).collect(),
        };
        Self { columns: &["role", "key", "expires", "status"], rows, written: Some(written), ..Self::default() }
    }

    /// Says which nodes need which of the `changed` files.
    pub(crate) fn note_nodes(&mut self, prefix: &str, changed: &[EntryPart]) {
        let mut recipients: Vec<(String, Vec<String>)> = Vec::new();
        let holders = |part: &EntryPart| match part.distribution().holders {
            Holders::NoNode => vec![],
            Holders::OwnMaster => vec![format!("master {}", part.entry.master().unwrap_or_default())],
            Holders::Masters => vec!["every master".to_owned()],
            Holders::EveryNode => vec!["every master".to_owned(), "every agent".to_owned()],
        };
        for (who, file) in changed.iter().flat_map(|part| holders(part).into_iter().map(|who| (who, part.file_name())))
        {
            match recipients.iter_mut().find(|(known, _)| *known == who) {
                Some((_, files)) => files.push(file),
                None => recipients.push((who, vec![file])),
            }
        }
        self.notes.extend(recipients.iter().map(|(who, files)| format!("{prefix}Copy to {who}: {}", files.join(", "))));
        if changed.iter().any(|part| part.distribution().readers.contains(&Process::Kubectl)) {
            self.notes.push(format!("{prefix}Replace the admin kubeconfig, also ~/.kube/config on every master."));
        }
    }

    pub(crate) fn print(self, context: &Context) -> Result<Status, Refusal> {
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
            "backup": self.written.as_ref().and_then(|written| Some(path_text(written.backup.as_ref()?))),
            "notes": self.notes,
            "next": self.next,
            "findings": self.warnings.iter().map(|finding| context.locate(finding).to_json()).collect::<Vec<_>>(),
        })
    }
}

/// An action as it is planned, and once it is done.
fn verb(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::Keep => ("keep", "kept"),
        Action::Issue => ("issue", "issued"),
        Action::Renew | Action::RenewForOtherKey => ("renew", "renewed"),
        Action::UseGiven => ("use given", "given"),
        Action::ReplaceKey => ("new key", "new key"),
        Action::Drop => ("drop", "dropped"),
    }
}

impl Written {
    pub(crate) fn lines(&self) -> Vec<String> {
        let wrote = match self.files.as_slice() {
            [] => "No file changed.".to_owned(),
            [only] => format!("Wrote {}.", path_text(only)),
            [first, ..] => {
                let folder = first
                    .ancestors()
                    .find(|folder| self.files.iter().all(|file| file.starts_with(folder)))
                    .unwrap_or(first);
                format!("Wrote {} in {}.", count(self.files.len(), "file"), path_text(folder))
            }
        };
        [wrote]
            .into_iter()
            .chain(self.backup.as_ref().map(|backup| format!("What was replaced is in {}.", path_text(backup))))
            .collect()
    }

    /// For commands whose standard output may carry data.
    pub(crate) fn say_aside(&self) {
        self.lines().iter().filter(|_| !self.files.is_empty()).for_each(crate::terminal::note);
    }
}
