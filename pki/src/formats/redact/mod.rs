//! A copy of an apimodel, ARM parameters file, kubeconfig or Secret that is safe to share.

mod keys;
mod values;

use aho_corasick::AhoCorasick;

pub use values::holds_private_key;

use crate::formats::document::{self, Node, Syntax};
use crate::formats::is_placeholder;
use crate::formats::reference::Reference;
use crate::{Error, Result, Secret, text};

/// What stands in for a hidden value.
pub const MARKER: &str = "--REDACTED--";

/// A document without its secrets.
#[derive(Debug)]
pub struct Redacted {
    /// The copy, as JSON or YAML like the original.
    pub text: String,
    /// The fields that held a secret.
    pub fields: Vec<String>,
}

/// Hides the secrets in a JSON or YAML file, and with `hide_ids` the subscription, tenant and client IDs too.
pub fn redact(bytes: &[u8], hide_ids: bool) -> Result<Redacted> {
    let source = text::view(bytes)?;
    let mut documents = document::parse(source.expose())?;
    if documents.is_empty() || !documents.iter().all(|node| matches!(node, Node::Map(_) | Node::List(_))) {
        return Err(Error::new("it is not a JSON or YAML document")
            .hint("give an apimodel, ARM parameters file, kubeconfig or Secret"));
    }
    let mut fields = hide_secrets(&mut documents)?;
    // The copy has no comments, but the original may be about to be committed.
    let comments = source
        .expose()
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix('#').or(line.split_once(" #").map(|(_, rest)| rest)));
    if document::syntax_of(source.expose()) == Syntax::Yaml
        && values::holds_secret(Secret::new(comments.collect::<Vec<_>>().join("\n")).expose())
    {
        fields.push("(a comment)".to_owned());
    }
    if hide_ids {
        documents.iter_mut().for_each(|document| hide_identifiers(document, ""));
    }
    let text = match document::syntax_of(source.expose()) {
        Syntax::Json => documents[0].to_json()?,
        Syntax::Yaml => document::to_yaml(&documents)?,
    };
    Ok(Redacted { text: text.expose().clone(), fields })
}

/// Hides secrets in place, and gives the fields that held them.
pub(crate) fn hide_secrets(documents: &mut [Node]) -> Result<Vec<String>> {
    let mut pass = Pass::default();
    pass.over(documents);
    // A secret is sometimes pasted a second time, into a tag or a script, where nothing else gives it away.
    let copies =
        pass.hidden.iter().flat_map(|secret| [secret.clone(), text::to_base64(secret.expose())]).collect::<Vec<_>>();
    if !copies.is_empty() {
        let copies = copies.iter().map(|copy| copy.expose().trim_end_matches('='));
        pass.known = Some(
            AhoCorasick::builder()
                .kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA))
                .build(copies)
                .map_err(|_| Error::new("it holds too many secrets"))?,
        );
        pass.over(documents);
    }
    let without_copy = |field: &String| {
        if pass.is_copy_in_name(field) { format!("(below a key that is {MARKER})") } else { field.clone() }
    };
    Ok(pass.fields.iter().map(without_copy).collect())
}

#[derive(Default)]
struct Pass {
    path: Vec<String>,
    fields: Vec<String>,
    /// Hidden values that are worth searching for.
    hidden: Vec<Secret>,
    /// Set on the second pass, which only searches for those.
    known: Option<AhoCorasick>,
}

impl Pass {
    fn over(&mut self, documents: &mut [Node]) {
        let several = documents.len() > 1;
        for (index, document) in documents.iter_mut().enumerate() {
            self.path = several.then(|| format!("[{index}]")).into_iter().collect();
            self.visit(document, "", false);
        }
    }

    fn visit(&mut self, node: &mut Node, key: &str, is_secret: bool) {
        match node {
            Node::Map(_) => self.visit_map(node, key, is_secret),
            Node::List(items) => {
                let mut follows_secret_flag = false;
                for (index, item) in items.iter_mut().enumerate() {
                    let is_flag_value =
                        std::mem::replace(&mut follows_secret_flag, item.as_str().is_some_and(keys::is_secret_flag));
                    self.path.push(format!("[{index}]"));
                    self.visit(item, key, is_secret || is_flag_value);
                    self.path.pop();
                }
            }
            Node::Literal(_) if node.is_null() => {}
            Node::Literal(text) if is_secret && !["true", "false"].contains(&text.as_str()) => self.hide(node),
            Node::Literal(_) => {}
            Node::Text(text) | Node::Unquoted(text) | Node::Tagged(_, text) => {
                let text = text.expose();
                let is_reference = matches!(Reference::in_field(text), Some(Ok(_)));
                if !(text.is_empty() || text == MARKER || is_reference) && (is_secret || self.gives_itself_away(text)) {
                    self.hide(node);
                }
            }
        }
    }

    fn visit_map(&mut self, node: &mut Node, key: &str, is_secret: bool) {
        let parent = keys::Parent::of(key, node);
        let Node::Map(entries) = node else { return };
        for (key, value) in entries {
            // Checked first, so that no key that is a secret gets into the name of a field.
            let is_key_secret =
                if self.known.is_some() { self.is_copy_in_name(key) } else { values::holds_secret(key) };
            if is_key_secret {
                MARKER.clone_into(key);
            }
            self.path.push(format!(".{}", key.chars().take(100).collect::<String>()));
            if is_key_secret {
                self.note_field();
            }
            self.visit(value, key, parent.makes_secret(key, value, is_secret));
            self.path.pop();
        }
    }

    fn gives_itself_away(&self, text: &str) -> bool {
        self.known.as_ref().map_or_else(|| values::holds_secret(text), |known| known.is_match(text))
    }

    /// A plain word does not count, or a password such as `clientSecret` would rename the document's own keys.
    fn is_copy_in_name(&self, name: &str) -> bool {
        let mut copies = self.known.iter().flat_map(|known| known.find_overlapping_iter(name));
        copies.any(|copy| !name.as_bytes()[copy.range()].iter().all(u8::is_ascii_alphabetic))
    }

    fn hide(&mut self, node: &mut Node) {
        const SEARCHED_LENGTHS: std::ops::RangeInclusive<usize> = 8..=256;
        const MOST_SEARCHED: usize = 10_000;
        if let Node::Text(text) | Node::Unquoted(text) | Node::Tagged(_, text) = std::mem::replace(node, MARKER.into())
            && SEARCHED_LENGTHS.contains(&text.expose().trim_end_matches('=').len())
            && !text.expose().starts_with("-----BEGIN ")
            && !is_placeholder(text.expose())
            && self.hidden.len() < MOST_SEARCHED
        {
            self.hidden.push(text);
        }
        self.note_field();
    }

    fn note_field(&mut self) {
        self.fields.push(self.path.concat().trim_start_matches('.').to_owned());
    }
}

fn hide_identifiers(node: &mut Node, key: &str) {
    match node {
        Node::Map(entries) => {
            for (name, value) in entries {
                *name = values::without_identifiers(name);
                // An ARM parameter's meaning is in the key above its `value`.
                hide_identifiers(value, if name.eq_ignore_ascii_case("value") { key } else { name });
            }
        }
        Node::List(items) => items.iter_mut().for_each(|item| hide_identifiers(item, key)),
        _ if keys::names_identifier(key) && node.as_str().is_some_and(|text| !text.is_empty()) => *node = MARKER.into(),
        Node::Text(text) | Node::Unquoted(text) | Node::Tagged(_, text) => {
            *text = Secret::new(values::without_identifiers(text.expose()))
        }
        Node::Literal(_) => {}
    }
}
