//! Writing to the vault, and making sure of what it then holds.

use super::{Push, State, Upload};
use crate::azure::{Change, Failure, Vaults};
use crate::check::{Finding, Problem, Refusal, refuse_faults, vault_findings};
use crate::formats::reference::SecretId;
use crate::{Error, Remedy};

impl Push {
    /// Stores what is new or changed, and reads it back.
    pub fn store(&mut self, vaults: &Vaults) -> Result<(), Refusal> {
        if self.uploads.iter().all(|upload| upload.state == State::Unchanged) {
            return Ok(());
        }
        self.write(vaults)?;
        // A vault has no lock and no conditional write. Of two runs that write at once, the one that ends last finds
        // here every secret in which the other's value came out on top.
        let latest: Vec<SecretId> =
            self.uploads.iter().map(|upload| SecretId { version: None, ..upload.reference.secret.clone() }).collect();
        let replies = vaults.get_all(&latest.iter().collect::<Vec<_>>());
        let (mut failures, mut findings) = (Vec::new(), Vec::new());
        for (upload, reply) in self.uploads.iter().zip(replies) {
            let pinned = &upload.reference.secret;
            let own_version = match reply {
                Ok(latest) if latest.version == pinned.version => Ok(latest),
                Ok(latest) if latest.value == upload.value => vaults.get_one(pinned),
                Ok(_) => {
                    findings.push(overtaken(upload));
                    continue;
                }
                Err(failure) => Err(failure),
            };
            let failure = own_version.map_or_else(Some, |stored| (stored.value != upload.value).then(differs));
            failures.extend(failure.map(|failure| upload.failed(failure)));
        }
        refuse_faults([vault_findings(failures, "read back"), findings].concat()).map(drop)
    }

    /// Pins each upload to the version that it made.
    fn write(&mut self, vaults: &Vaults) -> Result<(), Refusal> {
        let mut due: Vec<&mut Upload> =
            self.uploads.iter_mut().filter(|upload| upload.state != State::Unchanged).collect();
        let changes = due.iter().map(|upload| match upload.state {
            State::NewAttributes => {
                (&upload.reference.secret, Change::Attributes { has_content_type: upload.has_content_type })
            }
            _ => (&upload.reference.secret, Change::Value(&upload.value)),
        });
        let replies = vaults.change_all(&changes.collect::<Vec<_>>(), self.attributes);
        let mut failures = Vec::new();
        for (upload, reply) in due.iter_mut().zip(replies) {
            match reply.and_then(|version| version.ok_or_else(differs)) {
                Ok(version) => upload.reference.secret.version = Some(version),
                Err(failure) => failures.push(upload.failed(failure)),
            }
        }
        refuse_faults(vault_findings(failures, "write")).map(drop)
    }
}

fn differs() -> Failure {
    Error::new("the vault's reply has another value than was sent, or no version").hint("run it again").into()
}

fn overtaken(upload: &Upload) -> Finding {
    let problem = Problem::SourcesDiffer {
        what: upload.name().to_owned(),
        first: "this cluster, because another run wrote to it at the same time".to_owned(),
        second: "the vault".to_owned(),
    };
    let remedy = Remedy::manual("let the other run end; if it stores another cluster, use another vault or dnsPrefix")
        .or(Remedy::Force);
    Finding::from(problem).in_field(&upload.field).remedy(remedy)
}
