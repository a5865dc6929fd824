//! Puts together what the JSON and YAML readers find, within the limits.

use super::scalar::KeyStyles;
use super::{Node, Part};
use crate::{Error, Result, limits};

type Take<'a> = dyn FnMut(Part, &KeyStyles) -> Result<()> + 'a;

pub(super) struct Builder<'a> {
    /// The lists and maps that have begun and not yet ended, outermost first.
    open: Vec<Open>,
    /// How many values are in memory.
    values: usize,
    /// How many items of this document were handed over.
    items: usize,
    /// Whether this document's list of items has begun. JSON can repeat its key.
    has_item_list: bool,
    pub(super) key_styles: KeyStyles,
    /// Who takes the parts. Without one, whole documents are kept.
    take: Option<&'a mut Take<'a>>,
    documents: Vec<Node>,
}

struct Open {
    node: Node,
    /// In a map, the key whose value comes next.
    key: Option<String>,
    /// In a list whose items are handed over, how many values are in memory between two of them.
    values_between_items: Option<usize>,
}

impl<'a> Builder<'a> {
    pub(super) fn keeping() -> Self {
        Self {
            open: Vec::new(),
            values: 0,
            items: 0,
            has_item_list: false,
            key_styles: KeyStyles::default(),
            take: None,
            documents: Vec::new(),
        }
    }

    pub(super) fn handing_to(take: &'a mut Take<'a>) -> Self {
        Self { take: Some(take), ..Self::keeping() }
    }

    pub(super) fn into_documents(self) -> Vec<Node> {
        self.documents
    }

    pub(super) fn depth(&self) -> usize {
        self.open.len()
    }

    pub(super) fn wants_key(&self) -> bool {
        matches!(self.open.last(), Some(Open { node: Node::Map(_), key: None, .. }))
    }

    pub(super) fn key(&mut self, key: String) {
        if let Some(map) = self.open.last_mut() {
            map.key = Some(key);
        }
    }

    /// Begins a list or map. One that `is_needed_whole` keeps its items until it ends.
    pub(super) fn begin(&mut self, empty: Node, is_needed_whole: bool) -> Result<()> {
        check_depth(self.open.len() + 1)?;
        let is_item_list = matches!(
            (self.open.as_slice(), &empty),
            ([Open { key: Some(key), .. }], Node::List(_)) if key == ITEMS
        );
        let hands_over = is_item_list && !self.has_item_list && self.take.is_some() && !is_needed_whole;
        self.has_item_list |= is_item_list;
        self.open.push(Open { node: empty, key: None, values_between_items: hands_over.then_some(self.values) });
        Ok(())
    }

    /// Ends the innermost list or map, which the reader then adds.
    pub(super) fn end(&mut self) -> Node {
        self.open.pop().expect("a reader ends only what it began").node
    }

    pub(super) fn add(&mut self, node: Node) -> Result<()> {
        self.values += 1;
        if self.values > limits::VALUES {
            return Err(Error::new(format!("it is past the limit of {} values in one document", limits::VALUES)));
        }
        match self.open.last_mut() {
            None => return self.add_document(node),
            Some(Open { values_between_items: Some(values), .. }) => {
                self.values = *values;
                return self.hand_over_item(node);
            }
            Some(Open { node: Node::Map(entries), key, .. }) => entries.push((key.take().unwrap_or_default(), node)),
            Some(list) => list.node.items().push(node),
        }
        Ok(())
    }

    fn add_document(&mut self, mut document: Node) -> Result<()> {
        if self.take.is_none() {
            self.documents.push(document);
            return Ok(());
        }
        // A list that came with an anchor or through an alias still has its items.
        for item in document.top_items().map(std::mem::take).unwrap_or_default() {
            self.hand_over_item(item)?;
        }
        self.hand_over(Part::Document(document))?;
        (self.values, self.items, self.has_item_list, self.key_styles) = Default::default();
        Ok(())
    }

    fn hand_over_item(&mut self, item: Node) -> Result<()> {
        self.items += 1;
        self.hand_over(Part::Item(self.items - 1, item))
    }

    fn hand_over(&mut self, part: Part) -> Result<()> {
        self.take.as_mut().map_or(Ok(()), |take| take(part, &self.key_styles))
    }
}

/// The key of the list in which Kubernetes puts several objects.
pub(super) const ITEMS: &str = "items";

pub(super) fn check_depth(depth: usize) -> Result<()> {
    if depth > limits::NESTING {
        return Err(Error::new(format!("it is past the limit of {} levels of nesting", limits::NESTING)));
    }
    Ok(())
}
