//! A Windows program for tests under Wine, which runs the Linux program of the same name, such as `ssh` or `git`.
//!
//! Wine can start a Linux program, but gives it no pipe and no exit code. So those travel over loopback.

use std::io::{self, Read};
use std::net::{Shutdown, TcpListener};
use std::process::{Command, ExitCode};
use std::thread;

/// Connects four times, for input, output, errors and the exit code. Windows' `ssh` is `ssh.exe` in a `ProxyCommand` too.
const SCRIPT: &str = r#"to=/dev/tcp/127.0.0.1/$0; exec <"$to" >"$to" 2>"$to" 3>"$to"
"${@/#-oProxyCommand=ssh.exe /-oProxyCommand=ssh }" 3>&-; echo $? >&3"#;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (port, program) = (listener.local_addr()?.port().to_string(), std::env::current_exe()?);
    let mut bash = Command::new(r"Z:\bin\bash");
    bash.args(["-c", SCRIPT, &port]).args(program.file_stem()).args(std::env::args_os().skip(1)).spawn()?;

    let accept = || listener.accept().map(|(stream, _)| stream);
    let (mut input, mut output, mut errors, mut code) = (accept()?, accept()?, accept()?, accept()?);
    input.set_nodelay(true)?;
    thread::spawn(move || io::copy(&mut io::stdin(), &mut input).and_then(|_| input.shutdown(Shutdown::Write)));
    let copying_errors = thread::spawn(move || io::copy(&mut errors, &mut io::stderr()));
    io::copy(&mut output, &mut io::stdout())?;
    io::Write::flush(&mut io::stdout())?;
    copying_errors.join().ok();
    let mut text = String::new();
    code.read_to_string(&mut text)?;
    Ok(text.trim().parse::<u8>()?.into())
}
