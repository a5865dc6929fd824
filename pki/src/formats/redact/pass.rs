//! One walk through the documents, which hides either secrets or copies of them.

use std::collections::HashSet;
use std::fmt::Write;

use super::arm::Ingredients;
use super::copies::{Copies, Survey};
use super::layers::Layers;
use super::places::{self, FieldContext, Parent};
use super::{MARKER, values};
use crate::Result;
use crate::formats::document::{Node, Part};

/// A longer key is left out of the names of fields, each of which would repeat it.
const LONGEST_KEY_SHOWN: usize = 320;

/// One step of the way from the top of a document to a value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
}

#[derive(Default)]
pub(super) struct Found {
    /// Each field that was hidden, after the index of its document.
    pub(super) fields: Vec<(usize, String)>,
    pub(super) documents: usize,
}

pub(super) struct Pass<'a> {
    job: Job<'a>,
    layers: Layers,
    /// Those of the current document.
    ingredients: Ingredients,
    found: Found,
    /// The name of the current field, without any key that is a secret.
    field: String,
    path: Vec<Step>,
}

enum Job<'a> {
    HideSecrets(Survey),
    ListSecrets(Vec<Vec<Step>>),
    HideCopies(&'a Copies),
}

impl<'a> Pass<'a> {
    /// `size` is about how many bytes the documents have.
    pub(super) fn for_secrets(size: usize) -> Self {
        Self::new(Job::HideSecrets(Survey::new(size)), Found::default())
    }

    pub(super) fn for_copies(copies: &'a Copies, found: Found) -> Self {
        Self::new(Job::HideCopies(copies), Found { documents: 0, ..found })
    }

    pub(super) fn paths_in(document: &mut Node) -> Vec<Vec<Step>> {
        let mut pass = Self::new(Job::ListSecrets(Vec::new()), Found::default());
        pass.over_document(document);
        if let Job::ListSecrets(paths) = pass.job { paths } else { Vec::new() }
    }

    fn new(job: Job<'a>, found: Found) -> Self {
        Self {
            job,
            layers: Layers::new(),
            ingredients: Ingredients::default(),
            found,
            field: String::new(),
            path: Vec::new(),
        }
    }

    /// What was hidden, and the search for its copies, unless there can be none.
    pub(super) fn finish(self) -> Result<(Found, Option<Copies>)> {
        let copies = if let Job::HideSecrets(survey) = self.job { survey.into_copies()? } else { None };
        Ok((self.found, copies))
    }

    pub(super) fn into_found(self) -> Found {
        self.found
    }

    pub(super) fn over_part(&mut self, part: &mut Part) {
        match part {
            Part::Item(index, item) => {
                self.field = format!(".items[{index}]");
                self.ingredients = Ingredients::of(item);
                self.visit(item, &FieldContext::under("items"));
            }
            Part::Document(document) => self.over_document(document),
        }
    }

    pub(super) fn over_document(&mut self, document: &mut Node) {
        self.field.clear();
        self.ingredients = Ingredients::of(document);
        self.visit(document, &FieldContext::under(""));
        self.found.documents += 1;
    }

    fn visit(&mut self, node: &mut Node, place: &FieldContext<'_>) {
        match node {
            Node::Map(_) => self.visit_map(node, place),
            Node::List(items) => self.visit_list(items, place),
            _ => {
                let text = node.as_written().unwrap_or_default();
                let is_secret_place = place.is_secret && !places::stands_for_secret(text);
                if !places::is_never_secret(node) && (is_secret_place || self.gives_itself_away(text, false)) {
                    self.hide(node, place);
                }
            }
        }
    }

    fn visit_list(&mut self, items: &mut [Node], place: &FieldContext<'_>) {
        let mut arguments = (!matches!(self.job, Job::HideCopies(_))).then(|| place.command.clone());
        for (index, item) in items.iter_mut().enumerate() {
            let word = arguments.as_mut().zip(item.as_written());
            let password = word.and_then(|(command, word)| command.secret_in(word));
            if let (Some(password), Job::HideSecrets(survey)) = (password, &mut self.job) {
                survey.note_hidden(password.into());
            }
            let place = place.of_item(password.is_some());
            self.descend(Step::Index(index), None, |pass| pass.visit(item, &place));
        }
    }

    fn visit_map(&mut self, node: &mut Node, place: &FieldContext<'_>) {
        let parent = (!matches!(self.job, Job::HideCopies(_))).then(|| Parent::of(node, place));
        let Node::Map(entries) = node else { return };
        let mut has_hidden_key = false;
        for (key, value) in entries.iter_mut() {
            let is_key_secret = self.gives_itself_away(key, true);
            let is_ingredient = self.ingredients.has(place.key, key);
            let mut place =
                parent.as_ref().map_or_else(|| FieldContext::under(key), |parent| parent.place_of(key, value));
            place.is_secret |= is_ingredient && parent.is_some();
            self.descend(Step::Key(key.clone()), is_key_secret.then_some(MARKER), |pass| {
                if is_key_secret {
                    pass.note_field();
                }
                pass.visit(value, &place);
            });
            if is_key_secret {
                MARKER.clone_into(key);
                has_hidden_key = true;
            }
        }
        if has_hidden_key {
            number_hidden_keys(entries);
        }
    }

    fn descend(&mut self, step: Step, shown_as: Option<&str>, visit: impl FnOnce(&mut Self)) {
        let length = self.field.len();
        match &step {
            Step::Index(index) => write!(self.field, "[{index}]").unwrap_or_default(),
            Step::Key(key) if key.len() > LONGEST_KEY_SHOWN => self.field.push_str(".(a long key)"),
            Step::Key(key) => self.field.extend([".", shown_as.unwrap_or(key)]),
        }
        self.path.push(step);
        visit(self);
        self.path.pop();
        self.field.truncate(length);
    }

    fn gives_itself_away(&mut self, text: &str, is_key: bool) -> bool {
        match &mut self.job {
            Job::HideSecrets(survey) => self.layers.must_hide(text, &mut |layer| {
                let is_secret = values::shows_secret(layer);
                if !is_secret {
                    survey.note_shown(layer);
                }
                is_secret
            }),
            Job::ListSecrets(_) => self.layers.must_hide(text, &mut values::shows_secret),
            Job::HideCopies(copies) if is_key => copies.is_in_name(text, &mut self.layers),
            Job::HideCopies(copies) => copies.is_in_value(text, &mut self.layers),
        }
    }

    fn hide(&mut self, node: &mut Node, place: &FieldContext<'_>) {
        let is_worth_a_search = !places::is_plain_setting(place.key, node);
        match (std::mem::replace(node, MARKER.into()), &mut self.job) {
            (Node::Literal(_), Job::ListSecrets(_)) => {}
            (_, Job::ListSecrets(paths)) => paths.push(self.path.clone()),
            (Node::Literal(number), Job::HideSecrets(survey)) => survey.note_hidden(crate::Secret::new(number)),
            (Node::Text(text) | Node::Unquoted(text) | Node::Tagged(_, text), Job::HideSecrets(survey))
                if is_worth_a_search =>
            {
                survey.note_hidden(text);
            }
            _ => {}
        }
        self.note_field();
    }

    fn note_field(&mut self) {
        self.found.fields.push((self.found.documents, self.field.clone()));
    }
}

/// Makes keys differ that hiding has made the same, since readers refuse or drop a repeated key.
pub(super) fn number_hidden_keys(entries: &mut [(String, Node)]) {
    let mut seen = HashSet::new();
    let mut number = 1;
    for (key, _) in entries.iter_mut().filter(|(key, _)| key.contains(MARKER)) {
        let length = key.len();
        while !seen.insert(key.clone()) {
            number += 1;
            key.replace_range(length.., &number.to_string());
        }
    }
}
