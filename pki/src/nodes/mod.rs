//! What to read from the nodes of a running cluster, and what to do on them.
//!
//! The work is done by the scripts in `scripts/`, which are sent over a connection and never stored. The caller owns
//! the connections: it gives an [`Access`], which carries one [`Request`] to one [`Host`] and brings back the reply.

mod access;
pub(crate) mod api;
pub(crate) mod autoscaler;
mod change;
mod compare;
pub(crate) mod pods;
mod protocol;
pub(crate) mod published;
mod record;
mod recover;
mod site;
mod stage;
mod state;
mod survey;

pub(crate) use access::in_parallel;
pub use access::{Access, Host, Problem, Unreached};
pub use api::ApiFailure;
pub(crate) use change::{Change, KUBELET_FILE, KubeletAction, readers_on};
pub use compare::NodeCopy;
pub use protocol::{HEARTBEAT, Os, Reply, Request};
pub(crate) use record::{Progress, Purpose, Record};
pub use recover::{MasterSecrets, read_secrets};
pub use site::Site;
pub use stage::Stage;
pub use state::{Acceptance, HeldFile, HeldKey, NodeState, Ownership, PORTS};
pub use survey::{Listing, Survey, Surveyed};
