//! Subscription, tenant and client IDs, which are no secrets but say whose cluster it is.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::pass::number_hidden_keys;
use super::{MARKER, keys};
use crate::Secret;
use crate::formats::document::Node;

static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(/subscriptions/)[^/\s]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
        .expect("the pattern is fixed")
});

/// Hides the IDs in `node`, which stands under `key`.
pub(super) fn hide(node: &mut Node, key: &str) {
    match node {
        Node::Map(entries) => {
            for (name, value) in entries.iter_mut() {
                *name = without_identifiers(name);
                // An ARM parameter's meaning is in the key above its `value`.
                hide(value, if name.eq_ignore_ascii_case("value") { key } else { name });
            }
            number_hidden_keys(entries);
        }
        Node::List(items) => items.iter_mut().for_each(|item| hide(item, key)),
        Node::Text(text) | Node::Unquoted(text) | Node::Tagged(_, text) => {
            let is_identifier = names_identifier(key) && !text.expose().is_empty();
            *text = if is_identifier { MARKER.into() } else { Secret::new(without_identifiers(text.expose())) };
        }
        Node::Literal(_) => {}
    }
}

fn names_identifier(key: &str) -> bool {
    let name = keys::plain(key);
    ["subscriptionid", "tenantid", "clientid", "objectid", "appid"].iter().any(|ending| name.ends_with(ending))
}

fn without_identifiers(text: &str) -> String {
    IDENTIFIER.replace_all(text, format!("${{1}}{MARKER}")).into_owned()
}
