//! The command lines for `ssh`. None of them relaxes the check of a host's key.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use aks_pki::nodes::Problem;
use aks_pki::{Error, Result};
use tempfile::TempDir;

use super::connection::diagnose;
use crate::shell;

/// No prompt, banner, terminal or forwarding, and no waiting for ever.
const UNATTENDED: [&str; 7] = [
    "-Tax",
    "-oBatchMode=yes",
    "-oLogLevel=ERROR",
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "-oConnectTimeout=30",
    "-oServerAliveInterval=15",
];
const LOGIN_LIMIT: Duration = Duration::from_secs(60);

/// The first hop, and the user's options for every hop.
pub(super) struct Route {
    entry: String,
    options: Vec<String>,
    /// The option that names the socket through which all nodes share one login to the entry. Windows has no such thing.
    sharing: Option<String>,
    /// Whom `ssh` logs in as when nothing says otherwise.
    local_user: Option<String>,
    folder: TempDir,
}

impl Route {
    pub(super) fn open(entry: &str, config: Option<&Path>, identity: Option<&Path>) -> Result<Self> {
        let mut options = Vec::new();
        for (flag, path) in [("-F", config), ("-i", identity)] {
            let Some(path) = path else { continue };
            std::fs::File::open(path)
                .map_err(|error| Error::new(format!("cannot read {}: {error}", shell::path_text(path))))?;
            options.extend([flag.to_owned(), shell::path_text(path)]);
        }
        // A node allows four tries, which an agent's other keys could use up.
        options.extend(identity.map(|_| "-oIdentitiesOnly=yes".to_owned()));
        // A socket's path must be short, which TMPDIR need not be.
        let folder = if cfg!(unix) { tempfile::tempdir_in("/tmp") } else { tempfile::tempdir() }.map_err(cannot_run)?;
        let sharing = cfg!(unix).then(|| format!("-oControlPath={}/entry", folder.path().display()));
        let empty = folder.path().join("empty");
        std::fs::write(&empty, "").map_err(cannot_run)?;
        let local_user = configured_user(&["-F".to_owned(), empty.to_string_lossy().into_owned()], "host");
        let route = Self { entry: entry.to_owned(), options, sharing, local_user, folder };
        route.log_in()?;
        Ok(route)
    }

    /// The shared login stays in the background, and ends by itself if this process is killed.
    fn log_in(&self) -> Result<()> {
        let log = self.folder.path().join("log");
        let mut command = self.ssh();
        match &self.sharing {
            Some(sharing) => {
                command.args([sharing, "-oControlMaster=yes", "-oControlPersist=10", "-fN", "--", &self.entry])
            }
            // Older versions of Windows' `ssh` can hang if the command prints nothing, or if its input is NUL.
            None => command.args(["--", &self.entry, "echo", "ok"]),
        };
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(std::fs::File::create(&log).map_err(cannot_run)?);
        let (mut child, deadline) = (command.spawn().map_err(cannot_run)?, Instant::now() + LOGIN_LIMIT);
        drop(child.stdin.take());
        let unreached = loop {
            match child.try_wait().map_err(cannot_run)? {
                Some(status) if status.success() => return Ok(()),
                Some(_) => break diagnose(&std::fs::read(&log).unwrap_or_default()),
                None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(5)),
                None => {
                    child.kill().and_then(|()| child.wait()).ok();
                    break Problem::TimedOut.because("");
                }
            }
        };
        let login = |options: &[&str]| self.shell_line(&[options, &[&self.entry]].concat());
        Err(Error::new(unreached.to_string()).hint(advice(unreached.problem, login)).within(&self.entry))
    }

    pub(super) fn is_shared(&self) -> bool {
        self.sharing.is_some()
    }

    /// `-J` would not give the jump host our options, so the first hop is spelled out.
    pub(super) fn to_node(&self, address: &str, user: Option<&str>, remote_command: &str) -> Command {
        let shared = self.sharing.iter().flat_map(|sharing| [sharing.as_str(), "-oControlMaster=no"]);
        let mut command = self.ssh();
        // Every cluster has the same inner addresses, so a connection that the user shares could lead to another one.
        command
            .arg("-oControlPath=none")
            .arg(self.proxy_option(&UNATTENDED.into_iter().chain(shared).collect::<Vec<_>>()));
        command.args(user.iter().flat_map(|user| ["-l", user])).args(["--", address, remote_command]);
        command
    }

    /// The same login as a line for the user's shell.
    pub(super) fn by_hand(&self, address: &str, user: Option<&str>, options: &[&str]) -> String {
        let destination = user.map_or_else(|| address.to_owned(), |user| format!("{user}@{address}"));
        self.shell_line(&[options, &[&self.proxy_option(&[]), &destination]].concat())
    }

    pub(super) fn names_a_user(&self, address: &str) -> bool {
        configured_user(&self.options, address) != self.local_user
    }

    /// Windows' `ssh` starts this without a shell, and takes the line up to the first `.exe` for the program.
    fn proxy_option(&self, options: &[&str]) -> String {
        let (program, quote): (_, fn(&str) -> String) =
            if cfg!(windows) { ("ssh.exe", shell::windows_argument) } else { ("ssh", shell::posix_word) };
        let literal = |word: &str| quote(word).replace('%', "%%");
        let options: Vec<String> = self.with_options(options).into_iter().map(|word| literal(word) + " ").collect();
        format!("-oProxyCommand={program} {}-W %h:%p -- {}", options.concat(), literal(&self.entry))
    }

    fn shell_line(&self, arguments: &[&str]) -> String {
        shell::line("ssh", &self.with_options(arguments))
    }

    fn with_options<'a>(&'a self, arguments: &[&'a str]) -> Vec<&'a str> {
        self.options.iter().map(String::as_str).chain(arguments.iter().copied()).collect()
    }

    fn ssh(&self) -> Command {
        let mut command = Command::new("ssh");
        command.args(&self.options).args(UNATTENDED);
        command
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        if let Some(sharing) = &self.sharing {
            self.ssh().args([sharing, "-Oexit", "--", &self.entry]).stdin(Stdio::null()).output().ok();
        }
    }
}

/// What to do about a failed login. `login` gives the command for it, with more options.
pub(super) fn advice(problem: Problem, login: impl Fn(&[&str]) -> String) -> String {
    match problem {
        Problem::UnknownHostKey => format!(
            "if you trust the way there, accept its key with `{} exit`; \
            `StrictHostKeyChecking accept-new` in your ssh configuration does that for every new node",
            login(&["-oStrictHostKeyChecking=accept-new"])
        ),
        Problem::ChangedHostKey => format!(
            "find out why; if the machine was rebuilt, `{}` says how to forget its old key. \
            Clusters that have the same addresses each need a UserKnownHostsFile of their own",
            login(&[])
        ),
        Problem::LoginRefused => {
            "give the cluster's key with --identity, or load it with ssh-add if it has a passphrase".to_owned()
        }
        _ => format!("check that the machine runs, and that this works: {}", login(&[])),
    }
}

fn configured_user(options: &[String], address: &str) -> Option<String> {
    let output = Command::new("ssh").args(options).args(["-G", "--", address]).stdin(Stdio::null()).output().ok()?;
    String::from_utf8_lossy(&output.stdout).lines().find_map(|line| line.strip_prefix("user ").map(str::to_owned))
}

fn cannot_run(error: std::io::Error) -> Error {
    Error::new(format!("cannot run ssh: {error}")).hint("install OpenSSH's client, and put `ssh` on your PATH")
}
