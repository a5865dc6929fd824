//! Runs the tests' stand-in for Azure, for `scripts/bench`: `stand_in CERTIFICATE KEY DELAY_MS PARENT_KEY`.
//!
//! It prints its port. The vault `kv1` holds the last key under the name `parent`.

#[expect(dead_code, reason = "the tests use more of it")]
#[path = "../tests/cli/support/stand_in.rs"]
mod stand_in;

use std::io::Write;
use std::time::Duration;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, certificate, key, delay, parent] =
        std::env::args().collect::<Vec<_>>().try_into().map_err(|_| "expected four arguments")?;
    let server = stand_in::StandIn::start(certificate.as_ref(), key.as_ref());
    server.state().delay = Duration::from_millis(delay.parse()?);
    server.state().keys.insert(("kv1".into(), "parent".into()), vec![stand_in::Key::import(parent.as_ref())]);
    writeln!(std::io::stdout(), "{}", server.port)?;
    // It ends with whoever holds its standard input.
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink())?;
    Ok(())
}
