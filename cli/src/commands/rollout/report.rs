//! What a rollout prints: its plan and its end on standard output, and its progress on standard error.

use std::path::Path;
use std::time::Instant;

use aks_pki::Result;
use aks_pki::rollout::{Event, Notice, PlannedNode, Preview, Stopped};
use aks_pki::text::list;
use serde_json::{Value, json};

use super::wording;
use crate::args::Format;
use crate::ssh::Ssh;
use crate::status::Status;
use crate::terminal::{self, BAD, DOUBTFUL, GOOD, Page};

pub(super) struct Report<'a> {
    target: &'a Path,
    format: Format,
    is_dry_run: bool,
    ssh: &'a Ssh,
    preview: Preview,
}

impl<'a> Report<'a> {
    pub(super) fn new(target: &'a Path, format: Format, is_dry_run: bool, ssh: &'a Ssh) -> Self {
        Self { target, format, is_dry_run, ssh, preview: Preview::default() }
    }

    /// In JSON the plan is part of the final report, so only a person who is asked sees it now.
    pub(super) fn plan(&mut self, preview: &Preview, asks: bool) -> Result<()> {
        self.preview = preview.clone();
        let mut page = Page::default();
        for step in &preview.steps {
            page.line(format!("{}:", step.name));
            for alike in step.nodes.chunk_by(|one, other| one.files == other.files && one.restarts == other.restarts) {
                alike.iter().for_each(|node| page.line(format!("  {}", node.name)));
                page.line(format!("    files:    {}", joined(&alike[0].files)));
                page.line(format!("    restarts: {}", joined(&restarts(&alike[0]))));
            }
        }
        if preview.has_loose_ends {
            page.line(
                "Pods, tokens, ConfigMaps and the autoscaler are brought up to date with what the nodes already have.",
            );
        }
        preview
            .notices
            .iter()
            .for_each(|notice| page.labelled(DOUBTFUL, "note:", wording::notice(notice, self.target)));
        match self.format {
            Format::Text => page.print()?,
            Format::Json if asks => page.print_aside(),
            Format::Json => {}
        }
        Ok(())
    }

    pub(super) fn unchanged(&self) -> Result<Status> {
        self.end(if self.preview.is_empty() { "there is nothing to do" } else { "nothing was changed" }, &[])
    }

    pub(super) fn done(&self, was_rollback: bool, left_to_do: &[Notice]) -> Result<Status> {
        let line = if was_rollback { "the last rollout is undone" } else { "the rollout is complete" };
        self.end(line, left_to_do)
    }

    fn end(&self, line: &str, left_to_do: &[Notice]) -> Result<Status> {
        let mut page = Page::default();
        page.labelled(GOOD, "ok:", line);
        self.add_left_to_do(&mut page, left_to_do);
        if self.format == Format::Json { Page::json(&self.json(Status::Fine, left_to_do)) } else { page }.print()?;
        Ok(Status::Fine)
    }

    pub(super) fn stopped(&self, stopped: &Stopped, left_to_do: &[Notice]) -> Result<Status> {
        let (status, errors) = wording::stop(stopped, self.target, self.ssh);
        let pods = if let Stopped::PodsUnderOldRoot(pods) | Stopped::PodsWithTokens(pods) = stopped {
            pods.as_slice()
        } else {
            &[]
        };
        let mut page = Page::default();
        for (message, next) in &errors {
            page.labelled(BAD, "error:", message);
            pods.iter().for_each(|pod| page.line(format!("    {pod}")));
            page.line(format!("  next: {next}"));
        }
        self.add_left_to_do(&mut page, left_to_do);
        page.print_aside();
        if self.format == Format::Json {
            let mut report = self.json(status, left_to_do);
            report["errors"] = errors.iter().map(|(message, next)| json!({"message": message, "next": next})).collect();
            report["pods"] = json!(pods);
            Page::json(&report).print()?;
        }
        Ok(status)
    }

    fn add_left_to_do(&self, page: &mut Page, left_to_do: &[Notice]) {
        if !left_to_do.is_empty() {
            page.line("Left to do:");
        }
        left_to_do.iter().for_each(|notice| page.line(format!("  - {}", wording::notice(notice, self.target))));
    }

    fn json(&self, status: Status, left_to_do: &[Notice]) -> Value {
        let node = |node: &PlannedNode| json!({"node": node.name, "files": node.files, "restarts": restarts(node)});
        let steps = self
            .preview
            .steps
            .iter()
            .map(|step| json!({"name": step.name, "nodes": step.nodes.iter().map(node).collect::<Value>()}));
        let worded =
            |notices: &[Notice]| notices.iter().map(|notice| wording::notice(notice, self.target)).collect::<Value>();
        json!({
            "version": 1,
            "result": status.as_str(),
        "dryRun": self.is_dry_run,
            "steps": steps.collect::<Value>(),
            "notes": worded(&self.preview.notices),
            "leftToDo": worded(left_to_do),
        })
    }
}

/// Prints each event with the time since the start.
pub(super) fn progress() -> impl Fn(Event) + Sync {
    let start = Instant::now();
    move |event| {
        let line = match event {
            Event::Step(name) => name,
            Event::NodeStarted(node) => format!("  {node}: changing"),
            Event::NodePassed(node) => format!("  {node}: passed"),
            Event::Waiting(what) => format!("  waiting for {what}"),
            Event::RestartingPods(pods) => format!("  restarting {}", list(pods)),
            Event::AutoscalerPaused => {
                "The cluster autoscaler is paused. If this run is killed, the next one restores it.".to_owned()
            }
            Event::AutoscalerResumed => "The cluster autoscaler runs again.".to_owned(),
        };
        let seconds = start.elapsed().as_secs();
        terminal::note(format!("[{}:{:02}] {line}", seconds / 60, seconds % 60));
    }
}

fn restarts(node: &PlannedNode) -> Vec<String> {
    node.restarts.iter().map(|process| process.to_string()).collect()
}

fn joined(words: &[impl std::borrow::Borrow<str>]) -> String {
    if words.is_empty() { "none".to_owned() } else { words.join(", ") }
}
