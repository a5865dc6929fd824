//! Everything that a check can find, with its evidence. Each row also gives its code and its words.

use jiff::{SignedDuration, Timestamp};

use super::Code;
use super::wording::{self, quoted};
use crate::Error;
use crate::azure::VaultFault;
use crate::definition::{Entry, EntryPart, Process};
use crate::formats::reference::{Reference, SecretId};
use crate::text::list;
use crate::x509::{Certificate, Fault, KeyKind, Name, Subject};

macro_rules! problems {
    ($($name:ident $({ $($field:ident: $type:ty),* })? => $code:expr,
        message: $message:expr, found: $found:expr $(, expected: $expected:expr)?;)*) => {
        /// What was found. It never holds a secret.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        #[expect(missing_docs, reason = "each variant is described by its message")]
        pub enum Problem {
            $($name $({ $($field: $type),* })?,)*
        }

        #[expect(unused_variables, reason = "each text uses only some of the evidence")]
        impl Problem {
            /// The stable code.
            pub fn code(&self) -> Code {
                use Code::*;
                match self { $(Self::$name $({ $($field),* })? => $code,)* }
            }

            /// What is wrong, in a sentence.
            pub fn message(&self) -> String {
                match self { $(Self::$name $({ $($field),* })? => $message.to_string(),)* }
            }

            /// What is there.
            pub fn found(&self) -> String {
                match self { $(Self::$name $({ $($field),* })? => $found.to_string(),)* }
            }

            /// What should be there.
            pub fn expected(&self) -> String {
                let own: Option<String> =
                    match self { $(Self::$name $({ $($field),* })? => None $(.or(Some($expected.to_string())))?,)* };
                own.unwrap_or_else(|| self.code().expected().to_owned())
            }
        }
    };
}

problems! {
    // The shape of a profile.
    NoProfile => ProfileAbsent,
        message: "the apimodel has no certificates, so aks-engine would generate its own", found: "none";
    PairMissing { entry: Entry } => ProfileIncomplete,
        message: format!("the {entry} pair is missing, so {}", entry.row().when_missing), found: "neither";
    HalfMissing { entry: Entry, present: EntryPart } => HalfPair,
        message: format!("half of the {entry} pair is missing, so {}", entry.row().when_missing),
        found: format!("only {present}");
    FileMissing { entry: Entry } => HalfPair,
        message: format!("half of the {entry} pair is missing"), found: "no such file";
    NoKeysInCopy => HalfPair, message: "the copy has no keys, so they were not checked", found: "only certificates";
    WrongPeerCount { entry: Entry, listed: usize, masters: usize } => PeerCount,
        message: format!("the list does not match the number of masters, so {}", entry.row().when_missing),
        found: format!("{listed} entries"), expected: format!("{masters} entries");
    Placeholder { secret: Option<SecretId> } => Placeholder,
        message: format!("{} holds a placeholder", wording::holder(secret)), found: "a placeholder";
    Base64 => Base64, message: "the field holds base64, which aks-engine would encode again", found: "base64";
    NearMiss { error: Error } => NearMiss,
        message: "the field is not quite a Key Vault reference, so no secret would be read for it",
        found: error, expected: Reference::shape();
    Unusable { holder: String, error: Error } => InvalidValue, message: format!("{holder} cannot be used"), found: error;

    // One entry.
    KeyOfOtherCertificate { subject: Subject, kind: KeyKind, owner: Option<Entry> } => KeyMismatch,
        message: format!("the private key does not belong to \"{subject}\""),
        found: owner.map_or_else(|| format!("another {kind} key"), |owner| format!("the key of {}", owner.certificate()));
    KeyOfOtherPair { entry: Entry, kind: KeyKind } => KeyMismatch,
        message: format!("the private key does not belong to {}, so the API server would refuse the tokens that it signs", entry.certificate()),
        found: format!("another {kind} key"), expected: "the two halves of one key";
    CaKeyReused { entry: Entry } => CaKeyReused,
        message: format!("the {entry} key is the CA's own key"), found: "the CA's key";
    UnusableTokenKey { kind: KeyKind } => UnusableKey,
        message: "kube-apiserver cannot read this key as its service-account key", found: format!("{kind} in PKCS#8");
    WrongIssuer { certificate: Certificate, ca: Option<Entry>, is_namesake: bool } => WrongIssuer,
        message: format!("{} is not signed by {}", quoted(certificate), wording::ca(*ca)),
        found: format!("{} \"{}\"", if *is_namesake { "another CA of the same name," } else { "issuer" }, certificate.issuer()),
        expected: format!("a signature by {}", wording::ca(*ca));
    NamesMissing { entry: Entry, missing: Vec<Name>, source: &'static str, listed: Vec<Name> } => NameMissing,
        message: format!("the {entry} certificate lacks {} ({source})", list(missing)),
        found: wording::names_instead(missing, listed), expected: list(missing);
    GroupMissing { entry: Entry, group: &'static str, subject: Subject } => AdminGroupMissing,
        message: format!("the {entry} certificate is not in {group}, so the API server would forbid its requests"),
        found: format!("\"{subject}\""), expected: format!("O={group} in the subject");
    CommonNameMissing { entry: Entry, subject: Subject } => AdminGroupMissing,
        message: format!("the {entry} certificate has no common name, so the API server would see no user"),
        found: format!("\"{subject}\""), expected: "a CN beside its group";
    WrongUser { entry: Entry, users: Vec<String>, subject: Subject } => WrongSubject,
        message: format!("the {entry} certificate names another user than the API server expects of it"),
        found: format!("\"{subject}\""), expected: format!("CN={}", users.join(" or CN="));
    CaBundle { certificates: Vec<Certificate> } => CaBundle,
        message: "the CA is a bundle, on which kube-controller-manager exits", found: list(certificates.iter().map(quoted));
    WeakRootSignature { certificate: Certificate, hash: &'static str } => WeakSignature,
        message: format!("{} is signed with {hash}; Go does not look at a root's signature, but other clients may", quoted(certificate)),
        found: hash;

    // Any certificate.
    Chain { certificate: Certificate, depth: usize, fault: Fault } => wording::fault(certificate, *depth, fault).0,
        message: wording::fault(certificate, *depth, fault).1, found: wording::fault(certificate, *depth, fault).2;
    Untrusted { problem: Box<Problem>, roots: Vec<Subject> } => problem.code(),
        message: problem.message(), found: problem.found(), expected: format!("a path to {}", wording::roots(roots));
    Expiring { certificate: Certificate, days: i64, wanted_until: Timestamp } => Expiring,
        message: format!("{} expires in {days} day(s)", quoted(certificate)),
        found: format!("valid until {}", certificate.not_after()), expected: format!("valid until at least {wanted_until:.0}");
    WeakKey { certificate: Certificate } => WeakKey,
        message: format!("{} has a weak key", quoted(certificate)), found: certificate.public_key().kind();
    WrongName { certificate: Certificate, wanted: Name } => WrongName,
        message: format!("{} is not valid for {wanted}", quoted(certificate)), found: list(certificate.names()), expected: wanted;
    NameOnlyInCn { certificate: Certificate, wanted: Name } => NameOnlyInCn,
        message: format!("{} has {wanted} only as its common name, which Go ignores", quoted(certificate)),
        found: list(certificate.names()), expected: wanted;
    ClientOfOtherCa { certificate: Certificate } => ClientCaDiffers,
        message: format!("{} is not under the kubeconfig's CA: that is normal on k3s, and elsewhere the CA may be stale", quoted(certificate)),
        found: format!("issuer \"{}\"", certificate.issuer());
    NoCaInKubeconfig { skips_server_check: bool } => PassedOver,
        message: if *skips_server_check { "the kubeconfig has no CA, and has kubectl trust any server" }
            else { "the kubeconfig has no CA, so kubectl accepts only a server that the system's roots vouch for" },
        found: "no certificate-authority", expected: "the cluster's CA";
    ClientIssuerUnknown { certificate: Certificate } => PassedOver,
        message: format!("the kubeconfig has no CA for {}, so its signature was not checked", quoted(certificate)),
        found: format!("issuer \"{}\"", certificate.issuer()), expected: "a certificate-authority in the cluster of its context";
    ReceptorCaNotRsa { kind: KeyKind } => UnusableKey,
        message: "receptor cannot sign with this CA, so AWX could add no execution node", found: kind, expected: "an RSA key";
    ReferenceAsValue { error: Error } => InvalidValue,
        message: "the field holds a Key Vault reference, which kubectl does not follow", found: error, expected: "base64 of PEM";
    OnHost { host: Name, problem: Box<Problem> } => problem.code(),
        message: format!("{host}: {}", problem.message()), found: problem.found(), expected: problem.expected();

    // A running node.
    StaleFile { found: &'static str } => StaleFile, message: "the node's file is not the profile's", found: found;
    ForeignFile { found: &'static str } => ForeignFile, message: "the file does not belong on this cluster's node", found: found;
    WrongPermissions { found: String, wanted: String } => WrongPermissions,
        message: "the file's owner or mode exposes it, or keeps its reader out", found: found, expected: wanted;
    MastersDisagree { other: String } => MastersDisagree,
        message: format!("the file differs from the one on {other}"), found: "another certificate, or none";
    StaleProcess { process: Process, port: u16, served: Certificate } => StaleProcess,
        message: format!("{process} still serves another certificate on port {port} than its file holds"),
        found: format!("{}, valid until {}", quoted(served), served.not_after());
    NotServing { process: Process, port: u16 } => NotServing,
        message: format!("{process} serves no certificate on port {port}"), found: "no TLS handshake";
    KubeletLockedOut { found: &'static str } => KubeletLockedOut, message: "the kubelet is cut off from the API", found: found;
    ClockSkew { offset: SignedDuration } => ClockSkew, message: "the node's clock differs from this machine's",
        found: format!("{:#} {}", offset.abs(), if offset.is_negative() { "behind" } else { "ahead" });
    OtherStage { reached: String, wanted: String } => RolloutUnfinished,
        message: "the node is at another stage of the rotation", found: reached, expected: wanted;
    ChangeInterrupted => RolloutUnfinished,
        message: "a rollout stopped in the middle of its change to this node", found: "an unfinished change";
    NodeUnreachable { reason: String } => NodeUnreachable, message: "the node could not be read", found: reason;
    AgentsUnknown { reason: String } => NodeUnreachable,
        message: "the API did not list the agents, so some may not have been read", found: reason;
    LeasesUnknown { reason: String } => NodeUnreachable,
        message: "the API did not list the Leases, so a kubelet that is cut off may have been missed", found: reason,
        expected: "a Lease for each node";

    // A cluster's folder.
    FileDiffers { found: String } => FileMismatch, message: "the file disagrees with the apimodel", found: found;
    ServerDiffers { server: String } => FileMismatch,
        message: "the kubeconfig disagrees with the apimodel", found: "another server", expected: server;
    ParametersDiffer { parameters: Vec<String> } => FileMismatch,
        message: "a deployment from this file would use other certificates than the apimodel's", found: list(parameters);
    FileExposed => FileExposed, message: "other users can read this secret", found: "access for others";
    WriteInterrupted { leftover: &'static str } => WriteInterrupted,
        message: "a write to this folder was interrupted", found: leftover;
    SourcesDiffer { what: String, first: String, second: String } => Conflict,
        message: format!("{second} has another {what} than {first}"), found: "two different values";
    RightKeyInFile { part: EntryPart } => Conflict,
        message: format!("the apimodel's key is wrong, and {} holds the right one", part.file_name()),
        found: "two different values";
    KeyInTheWay => Conflict, message: "the folder holds a key that would be replaced", found: "another key";

    // kubeadm's tree.
    EntryAbsent { entry: Entry } => ProfileIncomplete,
        message: format!("there is no {entry}, which the rest depends on"), found: "nothing";
    FrontProxySharesCa => SharedCa,
        message: "the front proxy's CA is, or signs, the cluster's CA, so the API server may take any client for the proxy",
        found: "the cluster's CA";
    EtcdSharesCa => SharedCa,
        message: "etcd's CA is, or signs, the cluster's CA, so every client certificate opens etcd, past RBAC",
        found: "the cluster's CA";
    KubeletClientWithoutGroup => AdminGroupMissing,
        message: "the certificate is in no group, which works only with the binding kubeadm:apiserver-kubelet-client of newer releases",
        found: "no O in the subject", expected: "that binding, or O=kubeadm:cluster-admins";
    OtherCaInKubeconfig { certificate: Certificate } => FileMismatch,
        message: "the kubeconfig trusts another certificate than ca.crt",
        found: format!("{}, valid until {}", quoted(certificate), certificate.not_after()), expected: "what ca.crt holds";
    KeptElsewhere { path: String } => PassedOver,
        message: "the kubeconfig's certificate is in a file on the node, and is neither checked nor renewed here", found: path;
    MastersDiffer { entry: Entry, other: String } => Conflict,
        message: format!("{other} is of the same cluster, and has another {entry} key"),
        found: "two different keys", expected: "the same on every master";

    // A layout's other settings.
    DisputedAddress { given: Name, computed: Name } => MasterAddress,
        message: "`aks-engine generate` and `deploy` would put the masters at other addresses than this field gives",
        found: given, expected: computed;
    QuotedValue => QuotedValue, message: "aks-engine rejects this value in quotes", found: "a string";
    SecretAndReference => SecretAndReference,
        message: "the secret is given both inline and as a Key Vault reference", found: "both";
    UnusableEncryptionKey { found: String } => EncryptionKey, message: "kube-apiserver could not use this key", found: found;
    EncryptionKeyMissing => EncryptionKey,
        message: "the cluster encrypts its Secrets, and aks-engine would make up another key, with which it cannot read them",
        found: "no key", expected: "the key that the cluster was deployed with";
    ReferenceAsText { reader: &'static str } => ReferenceAsText,
        message: format!("a deployment from this file would give {reader} the reference's text in place of the value"),
        found: "a Key Vault reference";
    SearchDomainIncomplete => SearchDomainIncomplete,
        message: "the field is missing, so aks-engine would skip the search domain without a word", found: "nothing";
    PasswordChangedByShell => RealmPassword,
        message: "aks-engine puts the password between double quotes in a shell line, which would change it",
        found: "a double quote, backtick, line break, `$` before a name, or an escaping backslash";
    UnusableCloudRoots { error: Error } => CloudRootsInvalid, message: "nodes could not install these roots", found: error;
    CloudRootIsNoCa { certificate: Certificate, reason: &'static str } => CloudRootsInvalid,
        message: format!("{} is not a CA", quoted(certificate)), found: reason;
    CloudRootsIgnored => CloudRootsIgnored, message: "aks-engine ignores this field on Azure Stack Hub", found: "a value";

    // Key Vault.
    Vault { verb: &'static str, secrets: Vec<(Option<String>, SecretId)>, fault: VaultFault, error: Error } => (*fault).into(),
        message: format!("could not {verb} {}", wording::secrets(secrets)), found: error;
    SecretExpiring { secret: SecretId, end: Timestamp } => Expiring,
        message: format!("the vault lets {secret} expire soon, and maybe others"), found: format!("valid until {end}");
    UnusableSecret { wanted: &'static str, error: Error } => InvalidValue,
        message: "the vault's value cannot be used", found: error, expected: wanted;
    WrongForm { secret: SecretId, form: &'static str } => SecretEncoding,
        message: format!("{secret} is stored in a form that would reach the nodes broken"), found: form;
    KeyFromOtherVault { secret: SecretId, form: &'static str } => SecretEncoding,
        message: format!("{secret} is in a form that ARM would break, and storing it anew would copy the key to another vault"),
        found: form;
    OtherCaInVault { part: EntryPart } => Conflict,
        message: "the vault holds the secrets of another CA under these names",
        found: format!("another CA's {}", part.file_name()), expected: "this cluster's own secrets, or none";

    // A target that could not be checked.
    Unreadable { error: Error } => Unreadable, message: "it cannot be read", found: error;
    Unreachable { error: Error } => Unreachable, message: "the endpoint's certificate could not be read", found: error;
    PassedOver { places: Vec<String> } => PassedOver,
        message: format!("{} place(s) hold a certificate that was not checked", places.len()), found: places.join(", ");
    NothingToCheck { wanted: &'static str, found: String } => NothingToCheck,
        message: format!("there is no {wanted} to check"), found: found;
}

impl Problem {
    /// The certificate that it is about, where that is one of several on a path.
    pub fn certificate(&self) -> Option<&Certificate> {
        match self {
            Self::Chain { certificate, .. } | Self::Expiring { certificate, .. } | Self::WeakKey { certificate } => {
                Some(certificate)
            }
            Self::Untrusted { problem, .. } | Self::OnHost { problem, .. } => problem.certificate(),
            _ => None,
        }
    }

    /// The error behind it, whose remedy is more exact than its code's.
    pub(super) fn error(&self) -> Option<&Error> {
        match self {
            Self::NearMiss { error }
            | Self::Unusable { error, .. }
            | Self::ReferenceAsValue { error }
            | Self::UnusableCloudRoots { error }
            | Self::Vault { error, .. }
            | Self::UnusableSecret { error, .. }
            | Self::Unreadable { error }
            | Self::Unreachable { error } => Some(error),
            _ => None,
        }
    }
}
