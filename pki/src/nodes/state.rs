//! What one node holds and serves.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use ring::digest;

use super::access::is_host_name;
use super::{Access, Host, Os, Problem, Record, Request, Site, Unreached};
use crate::apimodel::TABLE;
use crate::definition::{Entry, EntryPart, Holders, Machine, Process, Table};
use crate::text::from_base64;
use crate::x509::{Certificate, PublicKey};

/// Each TLS port of a node, the process behind it, and the name of the entry that it serves. Only masters have the
/// first three. `kubeletserver` is in no table, since each node makes its own.
pub const PORTS: [(u16, Process, &str); 4] = [
    (443, Process::ApiServer, "apiserver"),
    (2379, Process::Etcd, "etcdserver"),
    (2380, Process::Etcd, "etcdpeer"),
    (10250, Process::Kubelet, "kubeletserver"),
];

const KUBECONFIG_CA: &str = "certificate-authority-data";
const KUBECONFIG_USER: &str = "client-certificate-data";

/// What a node reported. None of it is secret, and all of it is the node's own word.
#[derive(Clone, Debug, Default)]
pub struct NodeState {
    /// Its host name, in lower case.
    pub name: String,
    /// How far its clock is ahead of the caller's, to about a second.
    pub clock_offset: SignedDuration,
    /// The files of `/etc/kubernetes/certs` that belong to an entry, and `kubeletserver.*`, by name. For Windows, these
    /// are `c:\k\ca.crt` and the client's pair in `c:\k\config`.
    pub files: BTreeMap<String, HeldFile>,
    /// The certificate that the kubelet obtained for itself, and uses in preference to `client.crt`.
    pub kubelet_certificate: Option<HeldFile>,
    /// On a master, the administrator's `~/.kube/config`, with the certificates of its users.
    pub kubeconfig: Option<HeldFile>,
    /// The roots in that kubeconfig, or in `c:\k\config`.
    pub kubeconfig_roots: Vec<Certificate>,
    /// The chain that each of its [`PORTS`] serves, empty if none answers. Windows is not asked.
    pub served: BTreeMap<u16, Vec<Certificate>>,
    /// What its API server says to the kubelet's certificate.
    pub kubelet: Acceptance,
    /// Whether the kubeconfig has one cluster and one user, as aks-engine writes it.
    pub(crate) has_plain_kubeconfig: bool,
    pub(crate) records: Vec<Record>,
}

/// A file on a node. One that has neither a certificate nor a key could not be read as either.
#[derive(Clone, Debug, Default)]
pub struct HeldFile {
    /// Its certificates, in order.
    pub certificates: Vec<Certificate>,
    /// For a key's file, what tells that key from others.
    pub key: Option<HeldKey>,
    /// Whether a private key lies among its certificates.
    pub has_private_key: bool,
    /// Not known for Windows.
    pub ownership: Option<Ownership>,
}

/// A private key that stays on its node.
#[derive(Clone, Debug, PartialEq)]
pub enum HeldKey {
    /// Its public half.
    Public(PublicKey),
    /// SHA-256 of its PEM without blanks, from Windows, which cannot read it.
    Digest(Vec<u8>),
}

/// Who may read a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub struct Ownership {
    pub user: String,
    pub group: String,
    pub mode: u32,
}

/// What an API server says to a kubelet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Acceptance {
    /// It knows who the kubelet is.
    Accepted,
    /// It answers 401.
    Refused,
    /// There is no answer, or the node does not trust the server's certificate.
    NoAnswer,
    /// Windows is not asked. Its Lease tells.
    #[default]
    NotAsked,
}

impl NodeState {
    /// Asks a node, in one request.
    pub(crate) fn read(site: &Site, host: &Host, access: Access<'_>) -> Result<Self, Unreached> {
        let parts = TABLE.entries(Table::MOST_MASTERS).flat_map(Entry::parts);
        let names = parts.filter(|part| part.distribution().holders != Holders::NoNode).map(EntryPart::file_name);
        let names: Vec<String> = names.chain(["kubeletserver.crt", "kubeletserver.key"].map(str::to_owned)).collect();
        let is_there = |process| match process {
            Process::Kubelet => host.os == Os::Linux,
            Process::Etcd => host.is_master() && !site.has_cosmos_etcd,
            _ => host.is_master(),
        };
        let ports: Vec<u16> =
            PORTS.iter().filter(|(_, process, _)| is_there(*process)).map(|(port, ..)| *port).collect();
        let address = if host.is_master() { host.address() } else { "127.0.0.1" };
        let request = Request::new("survey", 90)
            .with(site.linux_user.as_deref().filter(|_| host.is_master()).unwrap_or_default())
            .with(names.join(" "))
            .with(ports.iter().map(|port| format!("{address}:{port} ")).collect::<String>());
        let output = access.ask(host, &request)?;
        let mut state = Self::parse(output.expose(), &names, &ports, (access.now)())
            .ok_or_else(|| Problem::Failed.because("its report cannot be understood"))?;
        if !host.is_master() {
            state.forget_masters_certificates();
        }
        Ok(state)
    }

    /// Until September 2020, aks-engine gave agents `apiserver.crt` too. Nothing reads it there, and no rollout renews it.
    fn forget_masters_certificates(&mut self) {
        for entry in TABLE.entries(Table::MOST_MASTERS).filter(|entry| !entry.certificate().is_on(Machine::Agent)) {
            let has_key = self.file(entry.key()).is_some()
                || self.file(entry.certificate()).is_some_and(|file| file.has_private_key);
            if !has_key {
                self.files.remove(&entry.certificate().file_name());
            }
        }
    }

    fn parse(output: &str, names: &[String], ports: &[u16], now: Timestamp) -> Option<Self> {
        let mut files: BTreeMap<&str, HeldFile> = BTreeMap::new();
        let mut served: BTreeMap<u16, Vec<Certificate>> = ports.iter().map(|port| (*port, Vec::new())).collect();
        let (mut name, mut clock, mut kubelet) = (None, None, Acceptance::NotAsked);
        let (mut records, mut fields) = (Vec::new(), Vec::new());
        let der = |text: &str| from_base64(text).map(|bytes| bytes.expose().clone());
        let certificate = |text: &str| Certificate::from_der(&der(text)?).ok();
        for (word, rest) in output.lines().filter_map(|line| line.split_once(' ')) {
            let (subject, value) = rest.split_once(' ').unwrap_or((rest, ""));
            match word {
                "name" => name = Some(rest).filter(|name| is_host_name(name)),
                "clock" => clock = Timestamp::from_second(rest.parse().ok()?).ok(),
                "certificate" => files.entry(subject).or_default().certificates.extend(certificate(value)),
                "private" => files.entry(subject).or_default().has_private_key = true,
                "public" => {
                    files.entry(subject).or_default().key = PublicKey::from_der(&der(value)?).ok().map(HeldKey::Public)
                }
                "digest" => files.entry(subject).or_default().key = der(value).map(HeldKey::Digest),
                "file" => {
                    let ((user, group), (mode, path)) = (subject.split_once(':')?, value.split_once(' ')?);
                    let name =
                        if path.ends_with("/.kube/config") { KUBECONFIG_USER } else { path.rsplit('/').next()? };
                    let mode = u32::from_str_radix(mode, 8).ok()?;
                    files.entry(name).or_default().ownership =
                        Some(Ownership { user: user.to_owned(), group: group.to_owned(), mode });
                }
                "field" => fields.push(rest),
                "served" => served.get_mut(&subject.parse().ok()?)?.extend(certificate(value)),
                "kubelet" => kubelet = Acceptance::of(rest),
                "record" => records.push(Record::parse(rest)?),
                _ => {}
            }
        }
        records.sort_by_key(|record| record.number);
        Some(Self {
            name: name?.to_owned(),
            clock_offset: SignedDuration::from_secs(clock?.as_second() - now.as_second()),
            kubelet_certificate: files.remove("kubelet-client-current.pem"),
            kubeconfig: files.remove(KUBECONFIG_USER),
            kubeconfig_roots: files.remove(KUBECONFIG_CA).unwrap_or_default().certificates,
            has_plain_kubeconfig: fields == [KUBECONFIG_CA, KUBECONFIG_USER],
            files: names.iter().filter_map(|name| Some((name.clone(), files.remove(name.as_str())?))).collect(),
            served,
            kubelet,
            records,
        })
    }

    /// The file for one half of an entry.
    pub fn file(&self, part: EntryPart) -> Option<&HeldFile> {
        self.files.get(&part.file_name())
    }

    /// The certificate of an entry, followed by any intermediates.
    pub fn chain(&self, entry: Entry) -> &[Certificate] {
        self.file(entry.certificate()).map_or(&[], |file| &file.certificates)
    }

    /// Whether it holds the key that `profile` has for this entry.
    pub fn has_key_of(&self, profile: &crate::definition::Profile, entry: Entry) -> bool {
        match self.file(entry.key()).and_then(|file| file.key.as_ref()) {
            Some(HeldKey::Public(key)) => profile.certificate(entry).is_some_and(|own| own.public_key() == key),
            Some(HeldKey::Digest(held)) => profile.content(entry.key()).is_ok_and(|pem| {
                let mut digest = digest::Context::new(&digest::SHA256);
                pem.expose().split_ascii_whitespace().for_each(|word| digest.update(word.as_bytes()));
                digest.finish().as_ref() == held
            }),
            None => false,
        }
    }

    /// Whether a rollout stopped in the middle of a change here.
    pub fn has_unfinished_change(&self) -> bool {
        self.records.iter().any(Record::is_unfinished)
    }
}

impl Acceptance {
    fn of(status: &str) -> Self {
        match status {
            "200" | "403" => Self::Accepted,
            "401" => Self::Refused,
            _ => Self::NoAnswer,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(output: &str) -> Option<NodeState> {
        NodeState::parse(output, &["ca.crt".to_owned()], &[443], Timestamp::from_second(100).unwrap())
    }

    #[test]
    fn a_report_keeps_only_what_was_asked_for() {
        let state = parse(
            "name a\nfile etcd:adm 640 /x/ca.crt\ncertificate ca.crt AAAA\nprivate other\nkubelet 401\nclock 160",
        )
        .unwrap();
        assert_eq!(state.files.keys().collect::<Vec<_>>(), ["ca.crt"]);
        assert_eq!(
            state.files["ca.crt"].ownership,
            Some(Ownership { user: "etcd".into(), group: "adm".into(), mode: 0o640 })
        );
        assert!(state.files["ca.crt"].certificates.is_empty() && state.served[&443].is_empty());
        assert_eq!((state.clock_offset.as_secs(), state.kubelet), (60, Acceptance::Refused));
    }

    #[test]
    fn a_report_that_is_cut_short_or_garbled_is_none() {
        for output in
            ["name a", "name $(a)\nclock 1", "name a\nserved 1 AAAA\nclock 1", "name a\nrecord 1 lost\nclock 1"]
        {
            assert!(parse(output).is_none(), "{output}");
        }
    }
}
