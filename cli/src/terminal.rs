//! Everything that is printed. Text from files and servers is made harmless here, on its way out.

use std::fmt::{Display, Write as _};
use std::io::{ErrorKind, Write};

use aks_pki::{Error, Result};
use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressStyle};

use crate::shell;

pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();

/// One line that cannot steer a terminal or give a CI runner a command.
///
/// What is dangerous becomes a `\u` escape, so a line of JSON still means the same.
pub(crate) fn harmless(line: impl Display) -> String {
    let line = line.to_string();
    let start = line.len() - line.trim_start().len();
    let mut safe = String::with_capacity(line.len());
    for (index, character) in line.char_indices() {
        let rest = &line[index..];
        let is_dangerous = match character {
            // `##[command]` and `##vso[command]` count anywhere in a line.
            '#' => rest.starts_with("##[") || rest.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("##vso")),
            // `::command::` counts at the start of one, and a line may be cut or quoted on its way. IPv6 is left alone.
            ':' => rest.strip_prefix("::").is_some_and(|after| {
                index == start
                    || after.chars().take_while(char::is_ascii_alphabetic).take(5).any(|c| !c.is_ascii_hexdigit())
                    || after.starts_with("add-")
            }),
            '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
            _ => character.is_control(),
        };
        if is_dangerous {
            write!(safe, "\\u{:04x}", u32::from(character)).ok();
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Lines to print, each already harmless.
#[derive(Default)]
pub(crate) struct Page(String);

impl Page {
    /// For text of our own layout, such as JSON, whose values hold no raw line break.
    pub(crate) fn of(text: &str) -> Self {
        let mut page = Self::default();
        text.lines().for_each(|line| page.line(line));
        page
    }

    pub(crate) fn json(value: &serde_json::Value) -> Self {
        Self::of(&format!("{value:#}"))
    }

    pub(crate) fn line(&mut self, line: impl Display) {
        writeln!(self.0, "{}", harmless(line)).ok();
    }

    pub(crate) fn labelled(&mut self, style: Style, label: impl Display, line: impl Display) {
        writeln!(self.0, "{style}{label}{style:#} {}", harmless(line)).ok();
    }

    pub(crate) fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header.iter().map(|title| title.to_uppercase()));
        table.add_rows(rows.into_iter().map(|row| row.into_iter().map(harmless)));
        table.column_iter_mut().for_each(|column| {
            column.set_padding((0, 2));
        });
        writeln!(self.0, "{}", table.trim_fmt()).ok();
    }

    pub(crate) fn print(&self) -> Result<()> {
        finish(anstream::stdout().write_all(self.0.as_bytes()))
    }

    /// There is nowhere to report a failure of standard error.
    pub(crate) fn print_aside(&self) {
        anstream::stderr().write_all(self.0.as_bytes()).ok();
    }
}

/// Bytes that the user asked for, exactly as they are.
pub(crate) fn data(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    finish(stdout.write_all(bytes).and_then(|()| stdout.flush()))
}

fn finish(result: std::io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn note(line: impl Display) {
    let mut page = Page::default();
    page.line(line);
    page.print_aside();
}

pub(crate) fn error(error: &Error) {
    error_about(error, None);
}

/// `target` is the cluster to name in the advice.
pub(crate) fn error_about(error: &Error, target: Option<&str>) {
    let mut page = Page::default();
    page.labelled(BAD, "error:", error);
    error.remedy.iter().for_each(|remedy| page.line(format!("  next: {}", crate::advice::remedy(remedy, target))));
    page.print_aside();
}

/// Runs `work` with a progress bar for its keys, which is drawn only on a terminal.
pub(crate) fn with_progress<T>(work: impl FnOnce(aks_pki::x509::Progress<'_>) -> T) -> T {
    let bar = ProgressBar::no_length();
    if let Ok(style) = ProgressStyle::with_template("Generating keys [{bar:20}] {pos}/{len}") {
        bar.set_style(style.progress_chars("=> "));
    }
    let result = work(&|ready, needed| {
        bar.set_length(needed as u64);
        bar.set_position(ready as u64);
    });
    bar.finish_and_clear();
    result
}

/// A path as one word of a shell command.
pub(crate) fn shell_word(path: &std::path::Path) -> String {
    let text = shell::path_text(path);
    shell::word(&if text.starts_with('-') { format!("./{text}") } else { text })
}

#[cfg(test)]
mod tests {
    use super::harmless;

    #[test]
    fn commands_and_controls_are_escaped() {
        assert_eq!(harmless("a\n::add-mask::b\u{1b}[2J"), r"a\u000a\u003a:add-mask::b\u001b[2J");
        assert_eq!(harmless("x ##VSO[task.complete] ###[error]"), r"x \u0023#VSO[task.complete] #\u0023#[error]");
        assert_eq!(harmless("  ::1"), r"  \u003a:1");
        assert_eq!(harmless("fd00::1, fe80::abcd, Zürich #2"), "fd00::1, fe80::abcd, Zürich #2");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let value = serde_json::json!("\\##vso[a] ::error:: \u{9b} \u{202e}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&harmless(&value)).unwrap(), value);
    }
}
