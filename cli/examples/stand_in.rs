//! Runs the tests' stand-in for Azure, for `scripts/bench`: `stand_in CERTIFICATE KEY DELAY_MS`. It prints its port.

#[expect(dead_code, reason = "the tests use more of it")]
#[path = "../tests/cli/support/stand_in.rs"]
mod stand_in;

use std::io::Write;
use std::time::Duration;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, certificate, key, delay] =
        std::env::args().collect::<Vec<_>>().try_into().map_err(|_| "expected three arguments")?;
    let server = stand_in::StandIn::start(certificate.as_ref(), key.as_ref());
    server.state().delay = Duration::from_millis(delay.parse()?);
    writeln!(std::io::stdout(), "{}", server.port)?;
    // It ends with whoever holds its standard input.
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink())?;
    Ok(())
}
