//! aks-engine's layout: the apimodel, its addresses and table of entries, its folder, and its ARM parameters.

mod addresses;
mod cloud;
mod cluster;
mod defaults;
mod encryption;
pub mod folder;
mod gather;
mod installed;
mod model;
mod output;
pub(crate) mod parameters;
mod placement;
pub mod push;
mod renewal;
mod secrets;
pub(crate) mod settings;
mod table;

pub use addresses::Addresses;
pub use cluster::{Cluster, OtherSecrets, VaultSource};
pub use gather::{Gathering, Source};
use installed::installed_certificate;
pub use model::{ApiModel, Overrides};
pub(crate) use secrets::{SecretField, SecretKind, SecretState};
pub use table::{TABLE, administrator, ca};
