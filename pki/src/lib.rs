//! Issue, check and renew the certificate profile of a Kubernetes cluster that an aks-engine apimodel defines.
//!
//! This is the library behind the `pki` command. It takes bytes and the time, and gives findings and named bytes. It
//! never prints, exits or touches a file.
//!
//! ```
//! use aks_pki::apimodel::ApiModel;
//! use aks_pki::check::{Checker, Criteria};
//! use aks_pki::definition::Definition;
//! use aks_pki::plan::{Plan, Settings};
//! use aks_pki::x509::KeyType;
//!
//! let now = aks_pki::parse_moment("2030-01-01")?;
//! let settings = Settings { key_type: Some(KeyType::P256), ..Settings::at(now) };
//! let plan = Plan::fill(Definition::new(ApiModel::starter())?, settings)?;
//! let cluster = plan.carry_out(&|_, _| {})?.definition;
//!
//! let outcome = Checker::new(now, Criteria::default()).cluster(&cluster);
//! assert!(outcome.findings.is_empty());
//! assert_eq!(outcome.certificates.len(), 9);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

// Each group imports only from those above it, which `tests/layers.rs` enforces.

mod base;

pub mod x509;

pub mod cluster;
pub mod formats;

pub mod azure;

pub mod profile;

mod manifest;

pub mod apimodel;

pub mod definition;
pub mod target;

pub mod check;
pub mod emit;

pub mod export;
pub mod folder;
pub mod issue;
pub mod push;

pub mod plan;

pub use base::error::{Error, Result};
pub use base::period::{Period, parse_moment};
pub use base::secret::{Secret, SecretBytes};
pub use base::{limits, text};

/// Property tests run the same cases every time, so that a failure in CI can be repeated.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
