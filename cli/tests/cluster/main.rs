//! Tests of the built binary on a running cluster, which `scripts/bed` starts. They are ignored unless `scripts/test`
//! finds that it can run here.

#![cfg(target_os = "linux")]

mod bed;
mod expiry;
mod leftovers;
mod renewal;
mod rotation;
mod seeing;
#[expect(dead_code, reason = "it is shared with the other tests of the binary")]
#[path = "../cli/support/mod.rs"]
mod support;
mod watch;
mod windows;
