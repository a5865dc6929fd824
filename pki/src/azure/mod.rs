//! Clouds, sign-in and the Key Vault client.

mod azure_cli;
mod cloud;
mod failure;
mod key;
pub mod net;
mod refusal;
pub(crate) mod region;
mod secret;
mod sign_in;
#[cfg(all(test, unix))]
mod tests;
mod transport;
mod vault;

pub use cloud::CloudChoice;
pub(crate) use cloud::{portal_domain, sign_in_endpoint};
pub(crate) use failure::Pending;
pub use failure::{Failure, VaultFault};
pub use key::VaultKey;
pub(crate) use secret::{Change, Stored, VALUE_CHARACTERS, WantedAttributes};
pub use sign_in::{Application, Credential, Proof};
pub use vault::{Access, Observer, Vaults};
