//! The formats of files and fields, each read and written in one place.

mod certificates;
pub(crate) mod content;
pub(crate) mod document;
pub(crate) mod embedded;
mod file;
pub mod given;
pub(crate) mod kubeconfig;
mod placeholder;
pub mod redact;
pub mod reference;
pub(crate) mod secret;

pub use certificates::{CertificateSet, Unreadable};
pub(crate) use certificates::{Issuers, Obstacle, Order};
pub use file::{Content, File};
pub use kubeconfig::Load;
pub(crate) use placeholder::is_placeholder;
pub use secret::KubernetesName;
