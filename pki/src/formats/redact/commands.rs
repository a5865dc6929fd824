//! Passwords among a command's arguments, in a script or in a list.

use super::keys;
use super::tools::{self, Form, Tool};
use crate::formats::document::Node;

/// Flags that take `user:password` in whatever program has them.
const USER_FLAGS: [&str; 2] = ["-u", "--user"];
/// Words that show a command to read a password from the `echo` before it.
const READERS: [&str; 7] = [
    "--password-stdin",
    "--stdin-password",
    "--passwd-on-stdin",
    "--stdin",
    "--with-token",
    "chpasswd",
    "--passphrase-fd",
];
/// Programs that ask for a password, and so take what is piped into them for one.
const PROMPTERS: [&str; 11] =
    ["realm", "kinit", "adcli", "net", "passwd", "smbpasswd", "htpasswd", "su", "cryptsetup", "keytool", "sshpass"];

/// The secrets among the commands of a script.
pub(super) fn secrets_in(script: &str) -> impl Iterator<Item = &str> {
    let mut reader = Script::default();
    // A comma after a quote parts the items of a list that is embedded in the text.
    let words = script.split_inclusive(char::is_whitespace);
    let words = words.flat_map(|word| word.split_inclusive("\",")).flat_map(|word| word.split_inclusive("',"));
    words.filter_map(move |word| reader.secret_in(word))
}

#[derive(Default)]
struct Script<'a> {
    command: Command,
    has_line_ended: bool,
    is_line_continued: bool,
    follows_echo: bool,
    echoed: Option<&'a str>,
    /// Whether the command so far has an `echo`, and whether a pipe has come after that.
    has_echo: bool,
    is_fed_by_echo: bool,
    /// Whether the command so far reads a password from its input.
    reads_password: bool,
}

impl<'a> Script<'a> {
    /// Takes the next word as it is written, with its quotes and the blank after it.
    fn secret_in(&mut self, written: &'a str) -> Option<&'a str> {
        let text = written.trim_end();
        if !text.is_empty() {
            // A command goes on through the items of a list that is embedded as YAML.
            if std::mem::take(&mut self.has_line_ended) && text != "-" {
                self.end_command();
            }
            self.is_line_continued = text.ends_with(['\\', '`', ',', '|']);
        }
        self.has_line_ended |= written.ends_with('\n') && !self.is_line_continued;

        let word = text.trim_start_matches(['"', '\'', '[', '(']).trim_end_matches(['"', '\'', ']', ',', ';']);
        let is_operator = ["&&", "||", "|", "&"].contains(&text);
        let secret = if is_operator || ["", "-", "\\", "`"].contains(&text) { None } else { self.secret_in_word(word) };
        if text == "|" {
            self.command = Command::default();
            (self.is_fed_by_echo, self.follows_echo) = (self.has_echo, false);
        } else if is_operator || text.ends_with(';') {
            self.end_command();
        }
        secret
    }

    fn end_command(&mut self) {
        self.command = Command::default();
        (self.has_echo, self.is_fed_by_echo, self.reads_password) = (false, false, false);
    }

    fn secret_in_word(&mut self, word: &'a str) -> Option<&'a str> {
        let (before_pipe, token) = (word.rsplit_once('|').map(|(before, _)| before), last_token(word));
        if self.follows_echo && !word.starts_with('-') && !word.starts_with("%s") {
            let echoed = before_pipe.unwrap_or(word).trim_end_matches(['"', '\'']);
            // chpasswd reads `user:password`.
            self.echoed = echoed.rsplit(':').next().filter(|word| !keys::is_variable(word));
            self.follows_echo = false;
        }
        self.is_fed_by_echo |= self.has_echo && before_pipe.is_some();
        if program_in(token).is_some_and(|name| ["echo", "printf"].contains(&name)) {
            (self.follows_echo, self.has_echo) = (true, true);
        }

        let is_reader = READERS.contains(&token) || word == "-S" && self.command.previous == "sudo";
        let prompts = program_in(token).is_some_and(|name| PROMPTERS.contains(&name));
        self.reads_password |= is_reader || prompts;
        let piped = self.echoed.filter(|_| is_reader || prompts && self.is_fed_by_echo);
        let given = self.here_string(word).filter(|_| self.reads_password);
        self.command.secret_in(word).or(piped).or(given)
    }

    /// The input that a shell gives after `<<<`.
    fn here_string(&self, word: &'a str) -> Option<&'a str> {
        let input = if self.command.previous == "<<<" { word } else { word.strip_prefix("<<<")? };
        Some(input.trim_start_matches(['"', '\''])).filter(|input| !input.is_empty() && !keys::is_variable(input))
    }
}

/// What the words of a command so far say about the next one.
#[derive(Clone, Default)]
pub(super) struct Command {
    /// The rows of the program that was named last.
    tools: Vec<Progress>,
    /// The word before, unless it was a secret.
    previous: String,
}

#[derive(Clone)]
struct Progress {
    tool: &'static Tool,
    /// How many arguments have come since the row began to hold, or none if it does not hold yet.
    arguments: Option<usize>,
}

impl Command {
    /// The state after an object's `command`, which its `args` carry on.
    pub(super) fn before_arguments(object: &Node) -> Self {
        let mut command = Self::default();
        let words = match object.get("args").and(object.get("command")) {
            Some(Node::List(words)) => words.as_slice(),
            word => word.map(std::slice::from_ref).unwrap_or_default(),
        };
        for word in words.iter().filter_map(Node::as_written) {
            command.secret_in(word);
        }
        command
    }

    /// Takes the next word, and gives the secret in it.
    pub(super) fn secret_in<'a>(&mut self, word: &'a str) -> Option<&'a str> {
        let mut secret = after_telling_word(&self.previous, word);
        for progress in &mut self.tools {
            secret = secret.or(progress.secret_in(&self.previous, word));
        }
        let secret = secret.map(|secret| secret.trim_start_matches(['"', '\'']));
        let secret = secret.filter(|secret| !secret.is_empty() && !keys::is_variable(secret));
        // Only a short word can be a flag or a program.
        let token = Some(last_token(word)).filter(|token| secret.is_none() && token.len() < 100).unwrap_or_default();
        self.note_program(token);
        self.previous.clear();
        self.previous.push_str(token);
        secret
    }

    fn note_program(&mut self, word: &str) {
        let Some(name) = program_in(word) else { return };
        // A later name may only be an argument, as in `az mysql`, so the earlier rows go on.
        for tool in tools::named(name) {
            self.tools.retain(|progress| !std::ptr::eq(progress.tool, tool));
            self.tools.push(Progress { tool, arguments: tool.after.is_none().then_some(0) });
        }
    }
}

impl Progress {
    fn secret_in<'a>(&mut self, previous: &str, word: &'a str) -> Option<&'a str> {
        let Some(arguments) = &mut self.arguments else {
            self.arguments = self.tool.begins_at(word).then_some(0);
            return None;
        };
        match self.tool.form {
            // `docker run mongo -p 27017:27017` names a tool and publishes a port.
            Form::Flag(flags) => value_of(flags, previous, word).filter(|value| !is_port_pair(value)),
            Form::Attached(flags) => value_of(flags, "", word).filter(|value| !is_port_pair(value)),
            Form::Apart(flags) => flags.contains(&previous).then_some(word),
            Form::WithUser(flags) => Some(value_of(flags, previous, word)?.split_once([':', '%'])?.1),
            Form::BesideShare => Some(word).filter(|word| !is_share_or_switch(word)),
            Form::Position(_) if word.starts_with('-') || ["/add", "/delete", "/domain"].contains(&word) => None,
            Form::Position(position) => {
                *arguments += 1;
                (*arguments == position).then_some(word)
            }
        }
    }
}

/// The name of the program that `word` may run.
fn program_in(word: &str) -> Option<&str> {
    let (folder, file) = word.rsplit_once(['/', '\\']).unwrap_or(("bin", word));
    let name = file.strip_suffix(".exe").or((folder.ends_with("bin") || folder == ".").then_some(file));
    name.filter(|name| !name.starts_with('-'))
}

/// Such as `Z:`, `\\host\share`, `/user:me` or `>nul`. A storage account's key may begin with a slash too.
fn is_share_or_switch(word: &str) -> bool {
    let switch = word.strip_prefix('/').and_then(|rest| rest.split(':').next());
    switch.is_some_and(|name| name.len() <= 16 && name.bytes().all(|byte| byte.is_ascii_alphabetic()))
        || matches!(word.as_bytes(), [b'*'] | [_, b':'] | [b'\\' | b'>', ..] | [b'1' | b'2', b'>', ..])
        || word.starts_with("https://")
}

/// The secret in `word`, where the word before it or its own start tells of one in any program.
fn after_telling_word<'a>(previous: &str, word: &'a str) -> Option<&'a str> {
    let is_token =
        || word.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.~+/-".contains(byte)).count() >= 8;
    let is_value = if previous.starts_with('-') {
        is_value_of_secret_flag(previous, word)
    } else {
        previous.eq_ignore_ascii_case("bearer") && is_token()
    };
    let with_user =
        || Some(value_of(&USER_FLAGS, previous, word).filter(|value| !is_port_pair(value))?.split_once(':')?.1);
    is_value.then_some(word).or_else(with_user)
}

fn is_value_of_secret_flag(flag: &str, word: &str) -> bool {
    const PASSWORDS: [&str; 5] = ["password", "passwd", "pass", "pwd", "secret"];
    const SWITCHES: [&str; 8] = ["no", "ask", "show", "skip", "use", "enable", "allow", "generate"];
    let name = keys::plain(flag);
    let is_switch = || SWITCHES.iter().any(|start| flag.trim_start_matches('-').split('-').next() == Some(start));
    let takes_password = PASSWORDS.iter().any(|ending| name.ends_with(ending)) && !is_switch();
    let is_next_flag = word.starts_with('-')
        && word.bytes().take_while(|byte| *byte != b'=').all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    // With one dash, as in OpenSSL's `-key`, a key is a file.
    let is_key_file = !flag.starts_with("--") && name.ends_with("key") && word.contains('.');
    (takes_password || !is_next_flag) && !is_key_file && keys::is_secret_setting(flag, word)
}

/// The value of one of `flags`: all of `word` if the flag came before it, or else its rest.
fn value_of<'a>(flags: &[&str], previous: &str, word: &'a str) -> Option<&'a str> {
    if flags.contains(&previous) {
        return Some(word);
    }
    let (flag, rest) = flags.iter().find_map(|flag| Some((flag, word.strip_prefix(flag)?)))?;
    rest.strip_prefix('=').or((!flag.starts_with("--")).then_some(rest))
}

/// The flag or program with which a word such as `"command":"mysql` or `x=$(mysql` ends.
fn last_token(word: &str) -> &str {
    word.rsplit(['"', '\'', '`', '=', ':', ';', '&', '|', '(', '[', ',', ' ']).next().unwrap_or(word)
}

/// Such as `8080:80`, or a user and group such as `1000:1000`.
fn is_port_pair(value: &str) -> bool {
    value.contains(':')
        && value.split(':').all(|part| part.parse::<u16>().is_ok() || part.parse::<std::net::Ipv4Addr>().is_ok())
}
