//! Issue, check and renew the certificates of a Kubernetes cluster.
//!
//! This is the library behind the `pki` command. It takes bytes and the time, and gives findings and named text. It
//! never prints, exits or touches a file. There are few nouns:
//!
//! - An [entry](definition::Entry) is one certificate with its key: a CA, or a leaf that names its issuer. A bare
//!   key pair is an entry too.
//! - A *layout*, aks-engine's [`apimodel`] or [`kubeadm`]'s, has a [table](definition::Table) with one row for each entry, and
//!   reads and writes its own files.
//! - A [profile](definition::Profile) is the certificates and keys that a cluster has. Its
//!   [definition](definition::Definition) adds what it needs: the table, and the names to cover.
//! - A [checker](check::Checker) compares the two and gives [findings](check::Finding), each with a [`Remedy`].
//! - A [plan](plan::Plan) says which entries to keep, issue or renew, and carries that out.
//!
//! ```
//! use aks_pki::apimodel::{ApiModel, Cluster};
//! use aks_pki::check::{Checker, Criteria};
//! use aks_pki::plan::{Plan, Settings};
//! use aks_pki::x509::KeyType;
//!
//! let now = aks_pki::parse_moment("2030-01-01")?;
//! let empty = Cluster::new(ApiModel::starter())?;
//! let settings = Settings { key_type: Some(KeyType::P256), ..Settings::at(now) };
//! let plan = Plan::fill(empty.definition().clone(), settings)?;
//! let (cluster, _warnings) = empty.after(plan.carry_out(&|_, _| {})?);
//!
//! let report = cluster.check(&Checker::new(now, Criteria::default()));
//! assert!(report.findings.is_empty());
//! assert_eq!(report.certificates.len(), 9);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

// Each group imports only from those above it, which `tests/layers.rs` enforces.

mod base;

pub mod x509;

pub mod formats;

pub mod azure;

pub mod definition;

pub mod check;

pub mod plan;

pub mod apimodel;
pub mod kubeadm;

pub mod nodes;

pub mod rollout;

pub mod export;
pub mod target;

pub use base::error::{Cause, Error, Result};
pub use base::period::{Period, parse_moment};
pub use base::remedy::{Dates, Input, Remedy};
pub use base::secret::{Secret, SecretBytes, Wipe};
pub use base::{limits, text};

/// Property tests run the same cases every time, so that a failure in CI can be repeated.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
