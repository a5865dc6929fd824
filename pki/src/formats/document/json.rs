//! Reads JSON in one pass.
//!
//! serde_json reads every string, number and word, and describes every fault. Only the brackets are followed here,
//! since its own walk through them does not give a number as it was written.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::Node;
use super::builder::Builder;
use crate::{Error, Result, Secret};

pub(super) fn read_one(text: &str, builder: &mut Builder<'_>) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::new("it is empty"));
    }
    let mut reader = Reader { text, document: 0, position: 0 };
    reader.value(builder)?;
    if reader.peek().is_some() { Err(reader.fault()) } else { Ok(()) }
}

/// kubectl and jq write several objects one after another.
pub(super) fn read_all(text: &str, builder: &mut Builder<'_>) -> Result<()> {
    let mut reader = Reader { text, document: 0, position: 0 };
    loop {
        reader.value(builder)?;
        match reader.peek() {
            None => return Ok(()),
            Some(b'{') => reader.document = reader.position,
            Some(_) => return Err(reader.fault()),
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    /// Where the current document begins.
    document: usize,
    position: usize,
}

impl<'a> Reader<'a> {
    fn value(&mut self, builder: &mut Builder<'_>) -> Result<()> {
        let node = match self.peek() {
            Some(b'{') => self.collection(Node::Map(Vec::new()), b'}', builder)?,
            Some(b'[') => self.collection(Node::List(Vec::new()), b']', builder)?,
            Some(b'"') => Node::Text(Secret::new(self.scalar()?)),
            _ => Node::Literal(self.scalar::<&RawValue>()?.get().to_owned()),
        };
        builder.add(node)
    }

    fn collection(&mut self, empty: Node, closing: u8, builder: &mut Builder<'_>) -> Result<Node> {
        builder.begin(empty, false)?;
        self.position += 1;
        let mut is_first = true;
        while !self.skip(closing) {
            if !std::mem::take(&mut is_first) {
                self.expect(b',')?;
            }
            if builder.wants_key() {
                builder.key(self.scalar()?);
                self.expect(b':')?;
            }
            self.value(builder)?;
        }
        Ok(builder.end())
    }

    fn scalar<T: Deserialize<'a>>(&mut self) -> Result<T> {
        let mut values = Deserializer::from_str(&self.text[self.position..]).into_iter();
        let value = values.next().and_then(Result::ok).ok_or_else(|| self.fault())?;
        self.position += values.byte_offset();
        Ok(value)
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.skip(byte) { Ok(()) } else { Err(self.fault()) }
    }

    fn skip(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.position += usize::from(is_next);
        is_next
    }

    /// Moves to the next byte that is not blank.
    fn peek(&mut self) -> Option<u8> {
        let bytes = self.text.as_bytes();
        while matches!(bytes.get(self.position), Some(b' ' | b'\t' | b'\n' | b'\r')) {
            self.position += 1;
        }
        bytes.get(self.position).copied()
    }

    fn fault(&self) -> Error {
        let lines_before = |position: usize| self.text[..position].matches('\n').count();
        let Err(error) = serde_json::from_str::<IgnoredAny>(&self.text[self.document..]) else {
            // The syntax is good, so what failed is an escape that is not Unicode.
            let line = lines_before(self.position) + 1;
            let column = self.text[..self.position].rsplit('\n').next().map_or(0, str::len) + 1;
            return Error::new(format!("broken JSON: an invalid \\u escape at line {line} column {column}"));
        };
        let hint = if error.is_eof() {
            "a closing bracket or quote is missing"
        } else {
            "JSON allows no comments and no comma before a closing bracket"
        };
        let message = error.to_string();
        let problem = message.split(" at line ").next().unwrap_or_default();
        let (line, column) = (lines_before(self.document) + error.line(), error.column());
        Error::new(format!("broken JSON: {problem} at line {line} column {column}")).hint(hint)
    }
}
