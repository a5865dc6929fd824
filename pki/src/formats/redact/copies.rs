//! Finds a hidden value where it was pasted a second time, into a tag or a script, and nothing else gives it away.
//!
//! An automaton for every secret of a large cluster would take many times the memory of the input. So the first pass
//! notes which pieces of text stay visible, and only a secret whose pieces all do is searched for. Blanks and line
//! breaks do not count, since a copy may be wrapped or indented.

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::layers::{self, Layers};
use super::{short, values};
use crate::formats::is_placeholder;
use crate::{Error, Result, Secret, limits, text};

/// The length of a piece. A shorter secret may be a part of any word, so it is searched for by the rules of [`short`].
const PIECE: usize = size_of::<u64>();
/// Of a longer secret, this much of the middle is searched for. Its ends may be those of any other key or token.
const LONGEST_PATTERN: usize = 128;

/// What the first pass hid, and what it left visible.
pub(super) struct Survey {
    hidden: Vec<Secret>,
    /// A Bloom filter of the visible pieces.
    visible: Vec<u64>,
    longest_visible: usize,
}

impl Survey {
    /// `size` is about how many bytes will be surveyed. Too low a guess costs time, and changes no result.
    pub(super) fn new(size: usize) -> Self {
        let words = (size / 64).max(1 << 10).next_power_of_two();
        Self { hidden: Vec::new(), visible: vec![0; words], longest_visible: 0 }
    }

    pub(super) fn note_hidden(&mut self, secret: Secret) {
        self.hidden.push(secret);
    }

    pub(super) fn note_shown(&mut self, text: &str) {
        self.longest_visible = self.longest_visible.max(text.len());
        for piece in pieces(text.as_bytes()).chain(short::words(text)) {
            let (word, bit) = self.place_of(piece);
            self.visible[word] |= bit;
        }
    }

    /// The search for copies, unless there can be none.
    pub(super) fn into_copies(mut self) -> Result<Option<Copies>> {
        let mut patterns = Vec::new();
        for secret in std::mem::take(&mut self.hidden) {
            self.add_forms(secret.expose().as_bytes(), 0, &mut patterns);
        }
        if patterns.is_empty() {
            return Ok(None);
        }
        patterns.sort_unstable_by(|one, other| one.expose().cmp(other.expose()));
        patterns.dedup();
        let (short, long): (Vec<_>, Vec<_>) =
            patterns.iter().map(Secret::expose).partition(|pattern| pieces(pattern.as_bytes()).next().is_none());
        let build = |patterns: Vec<&String>| {
            // Of the automata, this is the quickest to build.
            let built = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(patterns);
            built.map_err(|_| Error::new("it holds too many secrets to search for"))
        };
        Ok(Some(Copies { long: build(long)?, short: build(short)? }))
    }

    /// Adds `secret`, what it encodes, and the passwords inside either.
    fn add_forms(&self, secret: &[u8], depth: usize, patterns: &mut Vec<Secret>) {
        if depth > limits::WRAPPINGS {
            return;
        }
        if let Some(unpacked) =
            layers::unpack(secret, self.longest_visible + PIECE).filter(|unpacked| unpacked.is_whole)
        {
            return self.add_forms(unpacked.bytes.expose(), depth + 1, patterns);
        }
        let Ok(secret) = str::from_utf8(secret) else { return self.add_as_hex(secret, patterns) };
        if is_placeholder(secret) {
            return;
        }
        self.add(secret, patterns);
        // PEM is most of an apimodel, and has no password inside.
        if secret.starts_with("-----BEGIN ") && secret.trim_end().ends_with("-----") {
            return;
        }
        if let Some(decoded) = text::from_base64(secret).or_else(|| layers::from_base64(secret.as_bytes())) {
            return self.add_forms(decoded.expose(), depth + 1, patterns);
        }
        for inner in values::secrets_in(secret).filter(|inner| !is_placeholder(inner)) {
            self.add(inner, patterns);
            let decoded = layers::from_base64(inner.as_bytes()).unwrap_or_default();
            let Ok(decoded) = str::from_utf8(decoded.expose()) else { continue };
            self.add(decoded, patterns);
            // Docker's `auth` and HTTP's Basic are the base64 of `user:password`.
            if let Some((_, password)) = decoded.split_once(':') {
                self.add(password, patterns);
            }
        }
    }

    fn add(&self, secret: &str, patterns: &mut Vec<Secret>) {
        let secret = secret.trim().trim_end_matches('=');
        if secret.len() < PIECE && !short::is_worth_a_search(secret) {
            return;
        }
        self.add_if_visible(secret, patterns);
        self.add_as_hex(secret.as_bytes(), patterns);
        if secret.len() < PIECE {
            self.add_if_visible(text::to_base64(secret).expose().trim_end_matches('='), patterns);
        } else if secret.len() < LONGEST_PATTERN {
            // Longer base64 is decoded where it stands. Inside other base64 a copy begins at one of three offsets.
            for offset in 0..3 {
                let rest = &secret.as_bytes()[offset..];
                let encoded = text::to_base64(rest);
                self.add_if_visible(&encoded.expose()[..rest.len() * 4 / 3], patterns);
            }
        }
    }

    /// Longer hex is decoded where it stands.
    fn add_as_hex(&self, secret: &[u8], patterns: &mut Vec<Secret>) {
        if (PIECE / 2..LONGEST_PATTERN).contains(&secret.len()) {
            for form in [hex::encode(secret), hex::encode_upper(secret)].map(Secret::new) {
                self.add_if_visible(form.expose(), patterns);
            }
        }
    }

    fn add_if_visible(&self, form: &str, patterns: &mut Vec<Secret>) {
        let is_visible = |piece| {
            let (word, bit) = self.place_of(piece);
            self.visible[word] & bit != 0
        };
        if pieces(form.as_bytes()).next().is_none() {
            if short::words(form).all(is_visible) {
                patterns.push(Secret::new(form.split_ascii_whitespace().collect::<Vec<_>>().join(" ")));
            }
        } else if pieces(form.as_bytes()).all(is_visible) {
            let form = without_blanks(form);
            let form = form.expose();
            let start = form.floor_char_boundary(form.len().saturating_sub(LONGEST_PATTERN) / 2);
            patterns.push(form[start..form.floor_char_boundary(start + LONGEST_PATTERN)].into());
        }
    }

    fn place_of(&self, piece: u64) -> (usize, u64) {
        // Fibonacci hashing, whose upper bits depend on the whole piece.
        let hash = piece.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (58 - self.visible.len().ilog2());
        ((hash / 64) as usize, 1 << (hash % 64))
    }
}

/// The search for those hidden values that may have a copy.
pub(super) struct Copies {
    long: AhoCorasick,
    short: AhoCorasick,
}

impl Copies {
    pub(super) fn is_in_value(&self, value: &str, layers: &mut Layers) -> bool {
        layers.must_hide(value, &mut |layer| {
            self.long.is_match(without_blanks(layer).expose()) || self.short_ones_in(layer).next().is_some()
        })
    }

    /// A plain word does not count, or a password such as `clientSecret` would rename the document's own keys.
    pub(super) fn is_in_name(&self, name: &str, layers: &mut Layers) -> bool {
        const LONGEST_WORD: usize = 32;
        layers.must_hide(name, &mut |layer| {
            let joined = without_blanks(layer);
            let long = self.long.find_overlapping_iter(joined.expose()).map(|copy| &joined.expose()[copy.range()]);
            long.chain(self.short_ones_in(layer)).any(|copy| copy.len() > LONGEST_WORD || !short::is_letters(copy))
        })
    }

    fn short_ones_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let searched = if self.short.patterns_len() == 0 { "" } else { text };
        let found = self.short.find_overlapping_iter(searched).map(|copy| copy.range());
        found.filter(|copy| short::stands_alone(text, copy.clone())).map(|copy| &text[copy])
    }
}

/// Every stretch of eight bytes, blanks left out.
fn pieces(text: &[u8]) -> impl Iterator<Item = u64> {
    let bytes = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    let rolling = bytes.scan(0, |piece: &mut u64, byte| {
        *piece = *piece << 8 | u64::from(*byte);
        Some(*piece)
    });
    rolling.skip(PIECE - 1)
}

fn without_blanks(text: &str) -> Secret {
    Secret::new(text.split_ascii_whitespace().collect())
}
