//! Certificates, keys, signing, import and chains. Other crates' X.509 types stop here.

mod certificate;
mod chain;
mod extensions;
mod import;
mod key;
mod keygen;
mod name;
mod public_key;
mod request;
mod revocation;
mod sign;
mod signature;

pub use certificate::{Certificate, Purpose};
pub(crate) use chain::{Fault, Pool, Verdict, VerifyOptions, links_up};
pub use chain::{Trust, as_tree, chain_ends};
pub(crate) use import::holds_material;
pub use import::{Bundle, Password, no_password};
pub use key::PrivateKey;
pub(crate) use keygen::generate_keys;
pub use keygen::{KeyType, Progress};
pub use name::{Name, Subject};
pub use public_key::{KeyKind, PublicKey};
pub(crate) use request::{read_request, write_ca_request};
pub use revocation::RevocationList;
pub use sign::Authority;
pub(crate) use sign::{Template, Validity};
pub(crate) use signature::{Algorithm, Hash};
