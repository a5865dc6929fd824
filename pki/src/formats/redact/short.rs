//! Tells the copy of a secret of a few characters from the same characters inside something else.

use std::ops::Range;

/// A shorter secret counts only where it is a whole value.
const SHORTEST_WORD: usize = 4;

/// Whether its copies would mean anything. A switch or a small number stands in many places for other reasons.
pub(super) fn is_worth_a_search(secret: &str) -> bool {
    const SWITCHES: [&str; 8] = ["true", "false", "yes", "no", "on", "off", "null", "none"];
    let has_letter = secret.chars().any(char::is_alphabetic);
    let has_digit = secret.bytes().any(|byte| byte.is_ascii_digit());
    // In embedded YAML, the word after `secret:` may be the next key.
    (has_letter || has_digit && secret.len() >= SHORTEST_WORD)
        && !secret.ends_with(':')
        && !SWITCHES.iter().any(|switch| secret.eq_ignore_ascii_case(switch))
}

/// Whether that part of `text` is a word or a value of its own.
pub(super) fn stands_alone(text: &str, copy: Range<usize>) -> bool {
    let (before, word, after) = (&text[..copy.start], &text[copy.clone()], &text[copy.end..]);
    if word.len() < SHORTEST_WORD {
        return before.trim_end().is_empty() && after.trim_start().is_empty();
    }
    // `admin` is only a part of `cluster-admin`, as `1024` is of `1.2.1024`.
    let is_ordinary = is_letters(word) || word.bytes().all(|byte| byte.is_ascii_digit());
    let goes_on = |next: Option<u8>, beyond: Option<u8>| {
        let is_joined = is_ordinary && next.is_some_and(|byte| b"-_./".contains(&byte));
        if is_joined { beyond } else { next }.is_some_and(|byte| byte.is_ascii_alphanumeric())
    };
    let (mut before, mut after) = (before.bytes().rev(), after.bytes());
    !goes_on(before.next(), before.next()) && !goes_on(after.next(), after.next())
}

pub(super) fn is_letters(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// Each run of up to seven letters and digits, as a number. A copy that stands alone has all those of its secret.
pub(super) fn words(text: &str) -> impl Iterator<Item = u64> {
    let runs = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let short = runs.filter(|run| (1..size_of::<u64>()).contains(&run.len()));
    short.map(|run| run.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)))
}
