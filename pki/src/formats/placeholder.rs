//! Text such as `--REDACTED--` or `${NAME}`, where a value belongs.

/// Whether `text` stands in for a value that was removed or never filled in.
pub(crate) fn is_placeholder(text: &str) -> bool {
    let text = text.trim();
    let is_label = |label: &str| {
        label.chars().any(char::is_alphabetic) && label.chars().all(|c| c.is_alphanumeric() || " _-.".contains(c))
    };
    let wrapped = |(open, close): (&str, &str)| {
        text.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)).is_some_and(is_label)
    };
    text.trim_matches(['-', '[', ']', '*']).eq_ignore_ascii_case("REDACTED")
        || [("<", ">"), ("${", "}"), ("$(", ")"), ("{{", "}}"), ("${{", "}}")].into_iter().any(wrapped)
}
