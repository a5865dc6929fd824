//! Tests whose inputs the `openssl` command makes, or whose outputs it judges.

mod chains;
mod endpoints;
mod formats;
mod go_peer;
mod issued;
mod own_ca;
mod parent;
mod renewed_ca;
mod vault_parent;

use crate::support::{Run, Sandbox};

const CA: &str = "basicConstraints=critical,CA:TRUE\nkeyUsage=critical,keyCertSign,cRLSign\nsubjectKeyIdentifier=hash\nauthorityKeyIdentifier=keyid\n";
const SERVER: &str =
    "authorityKeyIdentifier=keyid\nextendedKeyUsage=serverAuth\nsubjectAltName=DNS:app.test,IP:127.0.0.1\n";
const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";

#[track_caller]
fn openssl(sandbox: &Sandbox, arguments: &str) -> Run {
    sandbox.run("openssl", arguments).ok()
}

/// A certificate to make as `NAME.crt`, with `NAME.key` unless that exists.
#[derive(Clone, Copy)]
struct Make<'a> {
    name: &'a str,
    /// `/CN=NAME` if empty.
    subject: &'a str,
    /// Its own name for a root.
    issuer: &'a str,
    extensions: &'a str,
    key: &'a str,
    flags: &'a str,
}

fn make<'a>(name: &'a str, issuer: &'a str, extensions: &'a str) -> Make<'a> {
    Make { name, subject: "", issuer, extensions, key: P256, flags: "" }
}

impl Make<'_> {
    #[track_caller]
    fn sign(self, sandbox: &Sandbox) {
        let Self { name, issuer, key, flags, .. } = self;
        let subject = if self.subject.is_empty() { format!("/CN={name}") } else { self.subject.to_owned() };
        let key = if sandbox.exists(&format!("{name}.key")) {
            format!("-key {name}.key")
        } else {
            format!("-newkey {key} -nodes -keyout {name}.key")
        };
        Run::of(sandbox.command("openssl", &format!("req -new {key} -out {name}.csr -subj")).arg(subject)).ok();
        sandbox.write("extensions", self.extensions);
        let signer = if issuer == name {
            format!("-signkey {name}.key")
        } else {
            format!("-CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial")
        };
        let days = if flags.contains("-days") { "" } else { "-days 3650" };
        openssl(
            sandbox,
            &format!("x509 -req -in {name}.csr {signer} -extfile extensions {days} {flags} -out {name}.crt"),
        );
    }
}

/// `root`, `inter` and `leaf`, with the last two in `chain.pem`.
fn three_levels() -> Sandbox {
    let sandbox = Sandbox::new();
    for certificate in [make("root", "root", CA), make("inter", "root", CA), make("leaf", "inter", SERVER)] {
        certificate.sign(&sandbox);
    }
    sandbox.join("chain.pem", &["leaf.crt", "inter.crt"]);
    sandbox
}

/// `root`, and under it `issuing` with a name as Active Directory gives it. Both are in `chain.pem`.
pub(crate) fn company_ca(sandbox: &Sandbox) {
    make("root", "root", CA).sign(sandbox);
    Make { subject: "/DC=com/DC=example/DC=corp/CN=Issuing CA", key: "rsa:2048", ..make("issuing", "root", CA) }
        .sign(sandbox);
    sandbox.join("chain.pem", &["root.crt", "issuing.crt"]);
}

/// The `--at` flag for so many days from now.
fn in_days(days: i64) -> String {
    format!("--at {}", jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * days))
}
