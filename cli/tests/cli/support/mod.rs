//! A folder to run commands in, and assertions on what they did.

pub(crate) mod cloud;
pub(crate) mod processes;
pub(crate) mod stand_in;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use aks_pki::check::Code;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

pub(crate) const PROFILE: &str = "/properties/certificateProfile";

/// The program under test. `scripts/test-windows` names a script that runs the Windows binary.
pub(crate) fn program() -> &'static str {
    static WINDOWS: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("PKI_TEST_WINDOWS").ok());
    WINDOWS.as_deref().unwrap_or(env!("CARGO_BIN_EXE_pki"))
}

pub(crate) fn is_windows() -> bool {
    program() != env!("CARGO_BIN_EXE_pki")
}

/// A shell command that limits what follows to 300 MB of addresses. Wine alone needs more.
pub(crate) fn limit_memory() -> &'static str {
    if is_windows() { "true" } else { "ulimit -v 300000 || true" }
}

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub(crate) fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

pub(crate) fn unbase64(text: &str) -> String {
    String::from_utf8(STANDARD.decode(text).unwrap()).unwrap()
}

/// A small apimodel without certificates.
pub(crate) fn model() -> Value {
    json!({"apiVersion": "vlabs", "location": "westus2", "properties": {
        "orchestratorProfile": {"kubernetesConfig": {"useManagedIdentity": false}},
        "masterProfile": {"count": 3, "dnsPrefix": "demo", "vmSize": "Standard_D2_v3"},
        "agentPoolProfiles": [{"name": "pool", "count": 1, "vmSize": "Standard_D2_v3"}],
        "linuxProfile": {"adminUsername": "azureuser", "ssh": {"publicKeys": [{"keyData": "ssh-rsa AAAA"}]}},
        "servicePrincipalProfile": {"clientId": "00000000-0000-0000-0000-000000000001", "secret": "planted-sp-value"}
    }})
}

pub(crate) struct Sandbox {
    directory: tempfile::TempDir,
    pub(crate) variables: BTreeMap<String, String>,
}

impl Sandbox {
    /// Commands get no credentials, no Azure CLI and no system roots from the machine.
    pub(crate) fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let variables =
            [("SSL_CERT_FILE", "/dev/null"), ("PATH", "/nonexistent"), ("HOME", directory.path().to_str().unwrap())];
        Self {
            variables: variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            directory,
        }
    }

    /// With `in.json`, and the cluster `c` made from it.
    pub(crate) fn with_cluster() -> Self {
        Self::with_cluster_of(&model())
    }

    pub(crate) fn with_cluster_of(model: &Value) -> Self {
        let sandbox = Self::new();
        sandbox.write("in.json", format!("{model:#}"));
        sandbox.pki("init in.json -o c --key-type p256").ok();
        sandbox
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.to_owned(), value.to_owned());
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub(crate) fn exists(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Writes `to` as the JSON of `from` with a change under `properties`.
    pub(crate) fn edit(&self, from: &str, to: &str, change: impl FnOnce(&mut Value)) {
        let mut model = self.json(from);
        change(&mut model["properties"]);
        self.write(to, format!("{model:#}"));
    }

    pub(crate) fn join(&self, to: &str, parts: &[&str]) {
        self.write(to, parts.iter().map(|part| self.read(part)).collect::<String>());
    }

    /// Every file below a folder, backups included.
    pub(crate) fn snapshot(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let files =
            walkdir::WalkDir::new(self.path(folder)).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let name = |path: &Path| path.strip_prefix(self.path(folder)).unwrap().to_str().unwrap().to_owned();
        files.map(|entry| (name(entry.path()), fs::read(entry.path()).unwrap())).collect()
    }

    /// The names of the files that differ from an earlier snapshot, backups aside.
    pub(crate) fn changed(&self, folder: &str, before: &BTreeMap<String, Vec<u8>>) -> Vec<String> {
        let differs =
            |(name, content): &(String, Vec<u8>)| !name.starts_with(".backup") && before.get(name) != Some(content);
        self.snapshot(folder).into_iter().filter(differs).map(|(name, _)| name).collect()
    }

    pub(crate) fn assert_private(&self, folder: &str) {
        // Wine gives a user's rights to the group too, and keeps the last three bits for everyone.
        let others = if is_windows() { 0o007 } else { 0o077 };
        for entry in walkdir::WalkDir::new(self.path(folder)).into_iter().map(Result::unwrap) {
            let mode = fs::metadata(entry.path()).unwrap().permissions().mode();
            assert_eq!(mode & others, 0, "{}", entry.path().display());
        }
    }

    pub(crate) fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.directory.path()).stdin(Stdio::null());
        command.env_clear().envs(&self.variables);
        if program != self::program() {
            let path = std::env::var("PATH").unwrap();
            command.env("PATH", format!("{}:{path}", Path::new(self::program()).parent().unwrap().display()));
        }
        command
    }

    pub(crate) fn pki(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(program(), arguments))
    }

    pub(crate) fn run(&self, program: &str, arguments: &str) -> Run {
        Run::of(&mut self.command(program, arguments))
    }

    /// A shell script, with `pki` on its path.
    pub(crate) fn sh(&self, script: &str) -> Run {
        Run::of(self.command("sh", "-ec").arg(script))
    }

    /// The same for PowerShell.
    pub(crate) fn powershell(&self, script: &str) -> Run {
        let mut command = self.command("pwsh", "-NoProfile -NonInteractive -Command");
        command.envs([("POWERSHELL_TELEMETRY_OPTOUT", "1"), ("POWERSHELL_UPDATECHECK", "Off")]);
        Run::of(command.arg(script))
    }

    /// Runs `verify`, and asserts its exit code and exactly these finding codes.
    #[track_caller]
    pub(crate) fn expect(&self, arguments: &str, exit: i32, codes: &[&str]) -> Run {
        let run = self.pki(&format!("verify --format json {arguments}")).exits(exit);
        let report = run.json();
        let findings = report["findings"].as_array().unwrap();
        let found: BTreeSet<&str> = findings.iter().map(|finding| finding["code"].as_str().unwrap()).collect();
        assert_eq!(found, codes.iter().copied().collect(), "{run:#?}");
        for key in ["file", "message", "expected", "found", "next"] {
            assert!(findings.iter().all(|finding| !finding[key].as_str().unwrap().is_empty()), "no {key}: {run:#?}");
        }
        run
    }

    /// What `inspect` says of the first certificate in a file.
    pub(crate) fn certificate(&self, file: &str) -> Value {
        self.pki(&format!("inspect --format json {file}")).ok().json()["chains"][0]["certificates"][0].clone()
    }
}

pub(crate) struct Run {
    command: String,
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl std::fmt::Debug for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} gave {:?}\n--- stdout\n{}--- stderr\n{}", self.command, self.code, self.stdout, self.stderr)
    }
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        record_codes(&stdout, &stderr);
        Self {
            command: format!("{:?}", command.get_args().collect::<Vec<_>>()),
            code: output.status.code(),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:?}");
        self
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?}: {self:?}");
        self
    }

    #[track_caller]
    pub(crate) fn hides(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "did not expect {text:?}: {self:?}");
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Notes each finding that `pki` really reported, so that `scripts/test` can tell whether every code was planted.
fn record_codes(stdout: &str, stderr: &str) {
    let Some(path) = std::env::var_os("PKI_TEST_CODES_SEEN") else { return };
    let is_reported = |code: &&str| {
        let forms = [format!("\"code\": \"{code}\""), format!("[{code}] ")];
        forms.iter().any(|form| stdout.contains(form) || stderr.contains(form))
    };
    let lines: String =
        Code::ALL.iter().map(|code| code.as_str()).filter(is_reported).map(|code| format!("{code}\n")).collect();
    fs::OpenOptions::new().append(true).open(path).unwrap().write_all(lines.as_bytes()).unwrap();
}

/// A line from the middle of a PEM key, which nothing else contains.
pub(crate) fn key_line(pem: &str) -> &str {
    pem.lines().nth(1).unwrap().get(12..).unwrap()
}
