//! One `ssh` process, which carries every request to one node.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use aks_pki::Secret;
use aks_pki::nodes::{HEARTBEAT, Os, Problem, Reply, Unreached};

const LOGIN_LIMIT: Duration = Duration::from_secs(90);
const MOST_ERROR_BYTES: u64 = 64 << 10;

pub(super) struct Connection {
    child: Child,
    requests: Sender<Secret>,
    replies: Receiver<Result<Reply, Unreached>>,
    /// After one failure, a late reply could be taken for the next request's.
    failure: Option<Unreached>,
}

impl Connection {
    pub(super) fn open(mut command: Command, os: Os) -> Result<Self, Unreached> {
        let cannot = |error: std::io::Error| Problem::NoConnection.because(&format!("cannot run ssh: {error}"));
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(cannot)?;
        let ((requests, to_write), (read, replies)) = (mpsc::channel(), mpsc::channel());
        if let (Some(stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        {
            let (said, errors) = mpsc::channel();
            thread::spawn(move || {
                let mut bytes = Vec::new();
                stderr.by_ref().take(MOST_ERROR_BYTES).read_to_end(&mut bytes).ok();
                said.send(bytes).ok();
                std::io::copy(&mut stderr, &mut std::io::sink()).ok();
            });
            thread::spawn(move || write_requests(stdin, &to_write, os));
            thread::spawn(move || {
                let failure = read_replies(BufReader::new(stdout), &read);
                let diagnosis = || diagnose(&errors.recv_timeout(Duration::from_secs(2)).unwrap_or_default());
                read.send(Err(failure.unwrap_or_else(diagnosis))).ok();
            });
        }
        let mut connection = Self { child, requests, replies, failure: None };
        connection.send(Secret::new(os.greeting()), LOGIN_LIMIT)?;
        Ok(connection)
    }

    pub(super) fn send(&mut self, line: Secret, limit: Duration) -> Result<Reply, Unreached> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        // If the connection is gone, the reader says why.
        self.requests.send(line).ok();
        let timed_out = |_| Err(Problem::TimedOut.because(&format!("the limit is {} seconds", limit.as_secs())));
        self.replies.recv_timeout(limit).unwrap_or_else(timed_out).inspect_err(|failure| {
            self.failure = Some(failure.clone());
            self.child.kill().ok();
        })
    }
}

/// The node finishes a step that has begun, and then sees that its input has closed.
impl Drop for Connection {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

fn write_requests(mut stdin: impl Write, requests: &Receiver<Secret>, os: Os) {
    let Ok(mut line) = requests.recv() else { return };
    while stdin.write_all(line.expose().as_bytes()).is_ok() {
        line = match requests.recv_timeout(HEARTBEAT) {
            Ok(request) => request,
            Err(RecvTimeoutError::Timeout) => Secret::new(os.heartbeat()),
            Err(RecvTimeoutError::Disconnected) => return,
        };
    }
}

/// Returns when the output ends, or with the reason why it is not read further.
fn read_replies(mut stdout: impl BufRead, replies: &Sender<Result<Reply, Unreached>>) -> Option<Unreached> {
    let mut output = Vec::new();
    loop {
        let start = output.len();
        let room = Reply::MOST_BYTES - start;
        if room == 0 {
            return Some(
                Problem::Failed.because(&format!("its reply is past the limit of {} bytes", Reply::MOST_BYTES)),
            );
        } else if stdout.by_ref().take(room as u64).read_until(b'\n', &mut output).ok()? == 0 {
            return None;
        }
        if let Some(status) = Reply::status_in(&output[start..]) {
            let bytes = Secret::new(std::mem::take(&mut output));
            let output = Secret::new(String::from_utf8_lossy(&bytes.expose()[..start]).into_owned());
            replies.send(Ok(Reply { output, status })).ok()?;
        }
    }
}

/// `ssh` ends with 255 whatever went wrong, so only its words tell.
pub(super) fn diagnose(stderr: &[u8]) -> Unreached {
    const SIGNS: [(&str, Problem); 6] = [
        ("HOST IDENTIFICATION HAS CHANGED", Problem::ChangedHostKey),
        ("Host key verification failed", Problem::UnknownHostKey),
        ("Permission denied (", Problem::LoginRefused),
        ("Too many authentication failures", Problem::LoginRefused),
        ("sudo: ", Problem::NoSudo),
        ("sudoers", Problem::NoSudo),
    ];
    // sudo says this on a node that works, too.
    let stderr = String::from_utf8_lossy(stderr);
    let lines: Vec<&str> =
        stderr.lines().filter(|line| !line.is_empty() && !line.contains("unable to resolve host")).collect();
    match SIGNS.iter().find(|(sign, _)| lines.iter().any(|line| line.contains(sign))) {
        Some((_, problem)) => problem.because(""),
        None if stderr.contains("forwarding request failed") || stderr.contains("stdio forwarding failed") => {
            Problem::NoConnection.because("the first hop cannot resolve or connect to it")
        }
        None => Problem::NoConnection.because(lines.first().unwrap_or(&"it was closed")),
    }
}
