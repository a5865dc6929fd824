//! What travels over a connection: a line for each request, and back its output and a line with its status.

use std::fmt::Write as _;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::Secret;

/// How often an idle connection must send [`Os::heartbeat`]. A node ends one that has been silent for 30 seconds, so a
/// run that is cut off does not keep its lock.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// An operating system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Os {
    Linux,
    Windows,
}

/// A call of one function of the scripts.
#[derive(Debug)]
pub struct Request {
    function: &'static str,
    arguments: Vec<Secret>,
    /// How long to wait for the reply.
    pub limit: Duration,
}

/// What a function printed, and its exit status.
#[derive(Debug)]
#[expect(missing_docs)]
pub struct Reply {
    pub output: Secret,
    pub status: u8,
}

impl Os {
    /// The command that the connection runs. It reads requests from its standard input.
    pub fn remote_command(self) -> String {
        match self {
            // `read` fails on half a line, so a request that was cut short is never run.
            Self::Linux => r#"sudo -n bash -c 'while IFS= read -r -t 30 line; do eval "$line"; done'"#.to_owned(),
            Self::Windows => {
                let script: Vec<u8> =
                    include_str!("scripts/session.ps1").encode_utf16().flat_map(u16::to_le_bytes).collect();
                format!(
                    "powershell -NoProfile -NonInteractive -InputFormat None -EncodedCommand {}",
                    STANDARD.encode(script)
                )
            }
        }
    }

    /// What to send first: the scripts. It gets an empty reply.
    pub fn greeting(self) -> String {
        const LINUX: &str = concat!(
            include_str!("scripts/session.sh"),
            include_str!("scripts/probes.sh"),
            include_str!("scripts/survey.sh"),
            include_str!("scripts/gates.sh"),
            include_str!("scripts/install.sh"),
            include_str!("scripts/master.sh"),
            "reply 0 ''\n"
        );
        match self {
            // The shell would read them a byte at a time, which takes as long as a whole survey.
            Self::Linux => format!("eval \"$(head -c {})\"\n{LINUX}", LINUX.len()),
            Self::Windows => self.line(include_str!("scripts/windows.ps1"), []),
        }
    }

    /// The line that shows that the caller is alive. It gets no reply.
    pub fn heartbeat(self) -> String {
        self.line("heartbeat", [])
    }

    /// One line in which every argument stays text.
    fn line<'a>(self, command: &'a str, arguments: impl IntoIterator<Item = &'a str> + Clone) -> String {
        // Enough room from the start, so that no copy of a key is left behind in memory.
        let room = arguments.clone().into_iter().chain([command]).map(|word| 4 * word.len() + 8).sum();
        let mut line = String::with_capacity(room);
        if self == Self::Windows {
            for word in [command].into_iter().chain(arguments) {
                STANDARD.encode_string(word, &mut line);
                line.push(' ');
            }
            return line + ".\n";
        }
        line.push_str(command);
        for argument in arguments {
            line.push_str(" $'");
            for byte in argument.bytes() {
                match byte {
                    b' '..=b'~' if !b"\\'".contains(&byte) => line.push(char::from(byte)),
                    _ => write!(line, "\\x{byte:02x}").unwrap_or_default(),
                }
            }
            line.push('\'');
        }
        line + "\n"
    }
}

impl Request {
    pub(crate) fn new(function: &'static str, seconds: u64) -> Self {
        Self { function, arguments: Vec::new(), limit: Duration::from_secs(seconds) }
    }

    pub(crate) fn with(mut self, argument: impl ToString) -> Self {
        self.arguments.push(Secret::new(argument.to_string()));
        self
    }

    /// The line to send. It may hold keys.
    pub fn line(&self, os: Os) -> Secret {
        // The lock must belong to the connection's own shell, and not to a step's.
        let is_step = os == Os::Linux && self.function != "take_lock";
        let command = format!("{}{}", if is_step { "step " } else { "" }, self.function);
        Secret::new(os.line(&command, self.arguments.iter().map(|argument| argument.expose().as_str())))
    }
}

impl Reply {
    /// The most bytes that a reply may have.
    pub const MOST_BYTES: usize = 64 << 20;

    /// The exit status, if this line ends a reply.
    pub fn status_in(line: &[u8]) -> Option<u8> {
        str::from_utf8(line.strip_prefix(b"pki-end ")?).ok()?.trim_end().parse().ok()
    }

    pub(crate) fn last_line(&self) -> &str {
        self.output.expose().trim_end().lines().last().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_stays_on_its_line_and_inside_its_quotes() {
        let line = Request::new("api", 1).with("a'b\\\n$(x)é").line(Os::Linux);
        assert_eq!(line.expose(), "step api $'a\\x27b\\x5c\\x0a$(x)\\xc3\\xa9'\n");
    }
}
