//! The formats of files and fields, each read and written in one place.

pub(crate) mod document;
mod placeholder;
pub mod redact;
pub mod reference;

pub(crate) use placeholder::is_placeholder;
