//! Reads YAML from the parser's events, so that no scalar is converted on its way.

use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, Tag};

use super::builder::{Builder, check_depth};
use super::{Node, scalar, separators};
use crate::{Error, Result, Secret, limits, text};

const MERGE_KEY: &str = "<<";
/// The parser's number for a node that has no anchor.
const NO_ANCHOR: usize = 0;

pub(super) fn read(text: &str, builder: &mut Builder<'_>) -> Result<()> {
    let options = granit_parser::options! { emit_comments: false };
    let mut reader = Reader { builder, open: Vec::new(), anchors: HashMap::new(), copied: 0 };
    let fed = separators::add_line_feeds(text);
    for event in Parser::new_from_str_with_options(fed.as_ref().map_or(text, |fed| fed.expose()), options) {
        match event {
            Ok((mut event, span)) => {
                if let Event::Scalar { value, style, .. } = &mut event
                    && fed.is_some()
                    && span.start.line() < span.end.line()
                {
                    *value = separators::remove_line_feeds(value, matches!(style, ScalarStyle::Literal { .. })).into();
                }
                reader.take(event, span.start)?;
            }
            Err(error) if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) => check_depth(usize::MAX)?,
            Err(error) => return Err(broken(*error.marker(), "")),
        }
    }
    Ok(())
}

struct Reader<'a, 'b> {
    builder: &'a mut Builder<'b>,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    /// The bytes that anchors and aliases have copied, in the whole text.
    copied: usize,
}

/// A list or map that has not yet ended.
struct Open {
    anchor: usize,
    start: Marker,
    has_merge_key: bool,
}

impl Reader<'_, '_> {
    fn take(&mut self, event: Event<'_>, at: Marker) -> Result<()> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_bare = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                let node = scalar_node(value.into_owned(), style, tag.as_deref());
                if is_bare && self.builder.wants_key() && node.as_str() == Some(MERGE_KEY) {
                    self.open.last_mut().into_iter().for_each(|map| map.has_merge_key = true);
                }
                self.add(node, anchor_id, at)
            }
            Event::SequenceStart { anchor_id, .. } => self.begin(Node::List(Vec::new()), anchor_id, at),
            Event::MappingStart { anchor_id, .. } => self.begin(Node::Map(Vec::new()), anchor_id, at),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            Event::Alias { anchor_id, .. } => {
                let original =
                    self.anchors.get(&anchor_id).ok_or_else(|| broken(at, ": an alias inside its anchor"))?;
                let copy = counted_copy(original, self.builder.depth(), &mut self.copied)?;
                self.add(copy, NO_ANCHOR, at)
            }
            Event::DocumentEnd { .. } => {
                self.anchors.clear();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn begin(&mut self, empty: Node, anchor: usize, start: Marker) -> Result<()> {
        if self.builder.wants_key() {
            return Err(key_is_not_text(start));
        }
        self.open.push(Open { anchor, start, has_merge_key: false });
        self.builder.begin(empty, anchor != NO_ANCHOR)
    }

    fn end(&mut self) -> Result<()> {
        let Open { anchor, start, has_merge_key } = self.open.pop().expect("the parser ends only what it began");
        let mut node = self.builder.end();
        if let Node::Map(entries) = &mut node {
            if has_merge_key {
                merge(entries);
            }
            // Readers disagree on which of the two counts.
            if has_repeated_key(entries) {
                return Err(broken(start, ": the map that begins there has a key twice"));
            }
        }
        self.add(node, anchor, start)
    }

    fn add(&mut self, node: Node, anchor: usize, at: Marker) -> Result<()> {
        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, counted_copy(&node, 0, &mut self.copied)?);
        }
        if self.builder.wants_key() {
            self.builder.key_styles.note(&node);
            self.builder.key(node.as_written().ok_or_else(|| key_is_not_text(at))?.to_owned());
            Ok(())
        } else if self.builder.depth() == 0 && node.is_null() {
            // An empty document, as between two `---`.
            Ok(())
        } else {
            self.builder.add(node)
        }
    }
}

fn scalar_node(value: String, style: ScalarStyle, tag: Option<&Tag>) -> Node {
    let Some(tag) = tag else {
        return match style {
            ScalarStyle::Plain { implicit: true, .. } => Node::Literal(String::new()),
            ScalarStyle::Plain { .. } => scalar::unquoted(value),
            _ => Node::Text(Secret::new(value)),
        };
    };
    let value = Secret::new(value);
    let decoded = || {
        let bytes = text::from_base64(value.expose())?;
        str::from_utf8(bytes.expose()).ok().map(Node::from)
    };
    match tag.core_suffix() {
        Some("str") => Node::Text(value),
        Some("null") => Node::Literal("null".to_owned()),
        // kubectl takes this for the text that it encodes.
        _ if tag.to_string() == "tag:yaml.org,2002:binary" => {
            decoded().unwrap_or_else(|| Node::Tagged("!!binary".into(), value))
        }
        _ => Node::Tagged(scalar::tag_text(&tag.to_string()).into(), value),
    }
}

/// Replaces `<<` with the entries that it brings. The map's own keys win, and then the earlier source.
fn merge(entries: &mut Vec<(String, Node)>) {
    let mut seen: HashSet<String> = entries.iter().map(|(key, _)| key.clone()).collect();
    let is_map = |node: &Node| matches!(node, Node::Map(_));
    for (key, value) in std::mem::take(entries) {
        let sources = match value {
            Node::Map(_) if key == MERGE_KEY => vec![value],
            Node::List(maps) if key == MERGE_KEY && maps.iter().all(is_map) => maps,
            _ => {
                entries.push((key, value));
                continue;
            }
        };
        for source in sources {
            if let Node::Map(brought) = source {
                entries.extend(brought.into_iter().filter(|(key, _)| seen.insert(key.clone())));
            }
        }
    }
}

fn has_repeated_key(entries: &[(String, Node)]) -> bool {
    // kubectl sorts keys, so most maps need no set.
    if entries.is_sorted_by(|(one, _), (next, _)| one < next) {
        return false;
    }
    let mut seen = HashSet::with_capacity(entries.len());
    !entries.iter().all(|(key, _)| seen.insert(key))
}

/// A copy of `node` for a place at `depth`, which is measured before it is made.
fn counted_copy(node: &Node, depth: usize, copied: &mut usize) -> Result<Node> {
    *copied += size(node, depth)?;
    if *copied > limits::ALIAS_BYTES {
        let limit = limits::ALIAS_BYTES >> 20;
        return Err(Error::new(format!("it is past the limit of {limit} MiB that YAML aliases may repeat")));
    }
    Ok(node.clone())
}

fn size(node: &Node, depth: usize) -> Result<usize> {
    let content = match node {
        Node::List(items) => {
            check_depth(depth + 1)?;
            items.iter().map(|item| size(item, depth + 1)).sum::<Result<_>>()?
        }
        Node::Map(entries) => {
            check_depth(depth + 1)?;
            entries.iter().map(|(key, value)| Ok(key.len() + size(value, depth + 1)?)).sum::<Result<_>>()?
        }
        Node::Tagged(tag, text) => tag.len() + text.expose().len(),
        _ => node.as_written().map_or(0, str::len),
    };
    Ok(size_of::<(String, Node)>() + content)
}

fn key_is_not_text(at: Marker) -> Error {
    broken(at, ": a list or map as a key").hint("if this is a template, render it first")
}

fn broken(at: Marker, detail: &str) -> Error {
    Error::new(format!("broken YAML at line {} column {}{detail}", at.line(), at.col() + 1))
}
