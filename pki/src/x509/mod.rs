//! Certificates, keys, signing, import and chains. Other crates' X.509 types stop here.

mod ca_extensions;
mod certificate;
mod chain;
mod der;
mod encode;
mod extensions;
mod import;
mod issuer;
mod key;
mod keygen;
mod name;
mod public_key;
mod refusal;
mod request;
mod revocation;
mod sign;
mod signature;
#[cfg(test)]
mod testing;

pub use certificate::{Certificate, Purpose};
pub use chain::{Fault, Trust, as_tree, chain_ends};
pub(crate) use chain::{Pool, Verdict, VerifyOptions, faults_of_path, links_up};
pub use extensions::Breach;
pub(crate) use import::holds_material;
pub use import::{Bundle, Password, no_password};
pub use issuer::Issuer;
pub use key::PrivateKey;
pub(crate) use keygen::generate_keys;
pub use keygen::{KeyType, Progress};
pub use name::{Name, Subject};
pub use public_key::{KeyKind, PublicKey};
pub use refusal::GoRefusal;
pub(crate) use request::{read_request, write_ca_request};
pub use revocation::{RevocationList, UnusableCrl};
pub(crate) use sign::BACKDATE;
pub use sign::{Authority, SigningKey};
pub(crate) use sign::{Template, Validity};
pub(crate) use signature::{Algorithm, Hash};
