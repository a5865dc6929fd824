//! What a node remembers of each change, which is how a rollout resumes and is undone.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;

use super::change::processes_named;
use crate::definition::Process;

/// One change on one node.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    /// Counts up across the cluster. The nodes that were changed together share it.
    pub(crate) number: u32,
    pub(crate) progress: Progress,
    /// When it got that far, by the node's clock.
    pub(crate) time: Timestamp,
    /// Whether the cluster has yet to follow, with its pods, tokens and ConfigMaps.
    pub(crate) is_open: bool,
    pub(crate) purpose: Purpose,
    /// The names of the files whose content changed.
    pub(crate) changed: Vec<String>,
    /// What it restarted, for those files or because it served old ones. A Windows node does not say.
    pub(crate) restarts: BTreeSet<Process>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Installing,
    Installed,
    /// It failed a gate, and the old files are back.
    Failed,
    Undoing,
    Undone,
}

/// What a change was part of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Purpose {
    /// The number of the first change of its rollout.
    pub(crate) rollout: u32,
    pub(crate) step: String,
    /// A digest of what that rollout was to reach.
    pub(crate) target: String,
}

impl Record {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_ascii_whitespace();
        let number = |word: Option<&str>| word?.parse().ok().filter(|number| *number < 1_000_000);
        Some(Self {
            number: number(words.next())?,
            progress: match words.next()? {
                "installing" => Progress::Installing,
                "installed" => Progress::Installed,
                "failed" => Progress::Failed,
                "undoing" => Progress::Undoing,
                "undone" => Progress::Undone,
                _ => return None,
            },
            time: Timestamp::from_second(words.next()?.parse().ok()?).ok()?,
            is_open: words.next()? == "open",
            purpose: Purpose {
                rollout: number(words.next())?,
                step: words.next()?.to_owned(),
                target: words.next()?.to_owned(),
            },
            changed: words.by_ref().take_while(|word| *word != "+").map(str::to_owned).collect(),
            restarts: processes_named(&words.collect::<Vec<_>>()),
        })
    }

    pub(crate) fn is_in_effect(&self) -> bool {
        !matches!(self.progress, Progress::Undone | Progress::Failed)
    }

    pub(crate) fn is_unfinished(&self) -> bool {
        matches!(self.progress, Progress::Installing | Progress::Undoing)
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.rollout, self.step, self.target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_is_remembered_where_no_file_changed() {
        let record = |rest| Record::parse(&format!("3 installed 100 open 3 renew digest {rest}")).unwrap();
        let only_restart = record("+ etcd kube-apiserver");
        assert!(only_restart.changed.is_empty());
        assert_eq!(only_restart.restarts, [Process::Etcd, Process::ApiServer].into());
        assert_eq!(record("ca.crt + kubelet").changed, ["ca.crt"]);
        assert_eq!(record("ca.crt").changed, ["ca.crt"]);
    }
}
