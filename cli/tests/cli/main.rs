//! Tests of the built binary. Those that need other programs or data are ignored unless `scripts/test` finds them.

#![cfg(unix)]

mod advice;
mod conformance;
mod control_plane;
mod copies;
mod docs;
#[cfg(target_os = "linux")]
mod durability;
mod encryption;
mod export;
mod fetch;
mod init;
mod input;
mod issue;
mod on_windows;
mod openssl;
mod passes;
mod push;
mod python_sdk;
mod redact;
mod released;
mod renew;
mod rollout;
mod secrets;
mod sign_in;
mod support;
mod verify;
