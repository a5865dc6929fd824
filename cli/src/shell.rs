//! Paths and words as the user's shell takes them: PowerShell on Windows, and a POSIX shell elsewhere.

use std::path::Path;

/// A path for a message. Windows takes `/` as well, and unlike `\` that means the same in every shell there.
pub(crate) fn path_text(path: &Path) -> String {
    let text = path.to_string_lossy();
    // After this prefix, Windows takes every character literally.
    if cfg!(windows) && !text.starts_with(r"\\?\") { text.replace('\\', "/") } else { text.into_owned() }
}

/// Text as one argument of a command that the user is to paste.
pub(crate) fn word(text: &str) -> String {
    if cfg!(windows) { powershell_word(text) } else { posix_word(text) }
}

pub(crate) fn posix_word(text: &str) -> String {
    // shlex would also quote `=`, which makes an option harder to read.
    if is_plain(text) {
        return text.to_owned();
    }
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), Into::into)
}

fn powershell_word(text: &str) -> String {
    /// PowerShell takes typographic quotes for plain ones.
    const QUOTES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];
    // It takes `@a` for a variable, and splits `-a.b` and `-a:b` in two.
    let is_special = text.starts_with('@') || text.starts_with('-') && text.contains(['.', ':']);
    if is_plain(text) && !is_special {
        return text.to_owned();
    }
    let doubled: String =
        text.chars().flat_map(|c| std::iter::repeat_n(c, 1 + usize::from(QUOTES.contains(&c)))).collect();
    format!("'{doubled}'")
}

/// Text as one argument in the command line of a Windows program, which splits that line itself.
pub(crate) fn windows_argument(text: &str) -> String {
    if is_plain(text) {
        return text.to_owned();
    }
    // Backslashes are special only before a quote.
    let with_backslashes_doubled = |part: &str| format!("{part}{}", &part[part.trim_end_matches('\\').len()..]);
    format!("\"{}\"", text.split('"').map(with_backslashes_doubled).collect::<Vec<_>>().join("\\\""))
}

/// A command that the user is to paste.
pub(crate) fn line(program: &str, arguments: &[&str]) -> String {
    // Versions of PowerShell disagree on how to pass a double quote. After `--%`, all pass the line on as it is.
    let is_verbatim = cfg!(windows) && arguments.iter().any(|argument| argument.contains('"'));
    let (marker, quote): (_, fn(&str) -> String) = if is_verbatim { (" --%", windows_argument) } else { ("", word) };
    format!("{program}{marker} {}", arguments.iter().copied().map(quote).collect::<Vec<_>>().join(" "))
}

/// The command that leaves a file to this user alone. `file` is a [`word`].
pub(crate) fn make_private(file: &str) -> String {
    if cfg!(windows) {
        // icacls takes a `/` at the start for an option.
        let file = file.replace('/', "\\");
        format!("icacls {file} /reset; icacls {file} /inheritance:r /grant:r \"$(whoami):F\"")
    } else {
        format!("chmod 600 {file}")
    }
}

fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@".contains(c))
}
