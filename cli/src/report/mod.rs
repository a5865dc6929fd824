//! How findings and results are laid out.

mod inventory;
mod receipt;
mod verification;

use std::path::PathBuf;

use aks_pki::check::{Finding, Severity};
use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) use inventory::{Inventory, Seen};
pub(crate) use receipt::Receipt;
pub(crate) use verification::{Checked, TargetKind, Verification};

use crate::advice;
use crate::args::Format;
use crate::input;
use crate::status::Status;
use crate::store::files;
use crate::terminal::{self, Page};

/// The version of every JSON report. It changes only when a field is removed or changes its meaning.
pub(crate) const JSON_VERSION: u32 = 1;

/// What a command's findings are about, and how it reports them.
#[derive(Default)]
pub(crate) struct Context {
    pub(crate) input: Option<PathBuf>,
    /// Where the files that findings name are, if not with the input.
    pub(crate) output: Option<PathBuf>,
    pub(crate) format: Format,
}

/// A finding with the path or URL that it is about.
pub(crate) struct Located<'a> {
    pub(crate) file: String,
    pub(crate) node: Option<&'a str>,
    pub(crate) finding: &'a Finding,
    /// The cluster to name in its advice, as a word of a shell command.
    pub(crate) target: Option<String>,
}

impl Context {
    pub(crate) fn locate<'a>(&self, finding: &'a Finding) -> Located<'a> {
        let file = match (&finding.file, self.output.as_ref()) {
            (Some(file), Some(folder)) => files::name(&folder.join(file)),
            (Some(file), None) => file.clone(),
            (None, _) => {
                self.input.as_deref().map(|input| files::name(&input::apimodel_path(input))).unwrap_or_default()
            }
        };
        Located { file, node: None, finding, target: self.target() }
    }

    pub(crate) fn target(&self) -> Option<String> {
        self.input.as_deref().map(terminal::shell_word)
    }

    pub(crate) fn warn(&self, findings: &[Finding]) {
        let mut page = Page::default();
        findings.iter().for_each(|finding| self.locate(finding).write(&mut page));
        page.print_aside();
    }
}

impl Located<'_> {
    pub(crate) fn write(&self, page: &mut Page) {
        let Finding { problem, severity, field, remedy, .. } = self.finding;
        let style = if *severity == Severity::Error { terminal::BAD } else { terminal::DOUBTFUL };
        let place: Vec<&str> = [
            self.node.filter(|node| *node != self.file).unwrap_or_default(),
            self.file.as_str(),
            field.as_deref().unwrap_or_default(),
        ]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect();
        page.labelled(style, format_args!("{}[{}]", severity.as_str(), problem.code().as_str()), place.join(": "));
        page.line(format_args!("  {}", problem.message()));
        page.line(format_args!("  expected: {}", problem.expected()));
        page.line(format_args!("  found:    {}", problem.found()));
        page.line(format_args!("  next:     {}", advice::remedy(remedy, self.target.as_deref())));
    }

    pub(crate) fn to_json(&self) -> Value {
        let Finding { problem, severity, field, remedy, .. } = self.finding;
        let finding = json!({ "code": problem.code().as_str(), "severity": severity.as_str(), "file": self.file, "field": field,
            "message": problem.message(), "expected": problem.expected(), "found": problem.found(), "next": advice::remedy(remedy, self.target.as_deref()), });
        with_node(finding, self.node)
    }
}

/// Adds the running node that a finding or certificate is on, if any.
fn with_node(mut object: Value, node: Option<&str>) -> Value {
    if let Some(node) = node {
        object["node"] = node.into();
    }
    object
}

/// Reports the findings that stopped a command.
pub(crate) fn refusal(findings: &[Finding], context: &Context) {
    if context.format == Format::Json {
        let list: Vec<Value> = findings.iter().map(|finding| context.locate(finding).to_json()).collect();
        let report = json!({"version": JSON_VERSION, "result": Status::of(findings, false).as_str(), "findings": list});
        Page::json(&report).print().unwrap_or_else(|error| terminal::error(&error));
    } else {
        context.warn(findings);
    }
    terminal::note("No file was written.");
}

/// `head` with more fields, each a list. The lists of a large cluster are written item by item, and never held whole.
fn json_with_lists(head: &Value, lists: &mut [(&str, &mut dyn Iterator<Item = Value>)]) -> Page {
    let mut page = Page::default();
    let write = |page: &mut Page, indent: &str, text: &str| {
        text.lines().for_each(|line| page.line(format_args!("{indent}{line}")));
    };
    write(&mut page, "", &format!("{},", format!("{head:#}").trim_end_matches(['}', '\n'])));
    let last = lists.len() - 1;
    for (index, (name, items)) in lists.iter_mut().enumerate() {
        let comma = if index < last { "," } else { "" };
        let mut items = items.peekable();
        if items.peek().is_none() {
            page.line(format_args!("  \"{name}\": []{comma}"));
            continue;
        }
        page.line(format_args!("  \"{name}\": ["));
        while let Some(item) = items.next() {
            write(&mut page, "    ", &format!("{item:#}{}", if items.peek().is_some() { "," } else { "" }));
        }
        page.line(format_args!("  ]{comma}"));
    }
    page.line("}");
    page
}

pub(crate) fn date(moment: Timestamp) -> String {
    moment.strftime("%Y-%m-%d").to_string()
}

/// `1 file`, `2 files`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn names(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| files::name(path)).collect()
}
