//! `pki redact`.

use std::path::PathBuf;

use aks_pki::formats::redact::redact;
use clap::Args;
use serde_json::json;

use super::{Exit, Run};
use crate::args::{Format, Global};
use crate::report::JSON_VERSION;
use crate::terminal::{self, Page};
use crate::{Status, files, input, store};

#[derive(Args)]
#[command(after_help = "\
Examples:
  pki redact _output/mycluster/apimodel.json --ids
  pki redact --check clusters/*.json")]
pub(crate) struct Redact {
    /// The file, a cluster's folder, or - for standard input; several with --check
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Write the copy here [default: standard output]
    #[arg(short, long, value_name = "FILE", conflicts_with = "check")]
    output: Option<PathBuf>,
    /// Also hide subscription, tenant and client IDs
    #[arg(long, conflicts_with = "check")]
    ids: bool,
    /// List the fields that hold secrets, and exit with 1 if there are any
    #[arg(long)]
    check: bool,
    /// The form of that list
    #[arg(long, value_enum, default_value_t, requires = "check")]
    format: Format,
}

impl Run for Redact {
    fn run(&self, _: &Global) -> Exit {
        if self.check {
            return self.check();
        }
        let [file] = self.files.as_slice() else {
            return Err(aks_pki::Error::new("only --check takes several files").into());
        };
        let source = input::apimodel_path(file);
        self.output.iter().try_for_each(|output| files::refuse_same(&source, output))?;
        let copy = files::parse(&source, |bytes| redact(bytes, self.ids))?.text;
        match self.output.as_ref().filter(|path| !files::is_stdin(path)) {
            Some(path) => store::write_file(path, copy.as_bytes())?.say_aside(),
            // The copy is harmless as it is, and a page's escapes would change what YAML means.
            None => terminal::data(copy.as_bytes())?,
        }
        Ok(Status::Fine)
    }
}

impl Redact {
    fn check(&self) -> Exit {
        let (mut secrets, mut status) = (Vec::new(), Status::Fine);
        for path in self.files.iter().map(|file| input::apimodel_path(file)) {
            match files::parse(&path, |bytes| redact(bytes, false)) {
                Ok(redacted) => secrets.extend(redacted.fields.into_iter().map(|field| (files::name(&path), field))),
                Err(error) => {
                    terminal::error(&error);
                    status = Status::NotChecked;
                }
            }
        }
        let status = if secrets.is_empty() { status } else { Status::Wrong };
        let mut page = Page::default();
        if self.format == Format::Json {
            let secrets: Vec<_> = secrets.iter().map(|(file, field)| json!({"file": file, "field": field})).collect();
            page = Page::json(&json!({"version": JSON_VERSION, "result": status.as_str(), "secrets": secrets}));
        } else {
            secrets.iter().for_each(|(file, field)| page.line(format_args!("{file}: {field}")));
        }
        page.print()?;
        Ok(status)
    }
}
