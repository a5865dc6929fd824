//! The codes of findings. They are stable: scripts depend on them.

use super::Severity;
use crate::{Input, Remedy};

macro_rules! codes {
    ($($name:ident $text:literal $severity:ident, $expected:literal, $remedy:expr;)*) => {
        /// What kind of thing was found. `docs/findings.md` explains each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = concat!("`", $text, "`")] $name,)*
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// The code as reports give it.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$name => $text,)* }
            }

            pub(super) fn severity(self) -> Severity {
                match self { $(Self::$name => Severity::$severity,)* }
            }

            pub(super) fn expected(self) -> &'static str {
                match self { $(Self::$name => $expected,)* }
            }

            pub(super) fn remedy(self) -> Remedy {
                match self { $(Self::$name => $remedy.into(),)* }
            }
        }
    };
}

// Each with its usual severity, expectation and remedy.
codes! {
    ProfileAbsent "profile-absent" Error, "a certificateProfile", Remedy::IssueProfile;
    ProfileIncomplete "profile-incomplete" Error, "a certificate and its key", Remedy::Renew;
    HalfPair "half-pair" Error, "both the certificate and its key", "restore the missing half";
    PeerCount "peer-count" Error, "one entry for each master", Remedy::Renew;
    Placeholder "placeholder" Error, "the value itself", "put the real value back, or use the original file and not the redacted copy";
    Base64 "base64-instead-of-pem" Error, "plain PEM", "decode it: only ARM parameters and vault secrets hold base64";
    NearMiss "reference-near-miss" Error, "a well-formed Key Vault reference", "correct the reference";
    InvalidValue "invalid-value" Error, "PEM that nodes can read", "copy it again from the original file";
    KeyMismatch "key-mismatch" Error, "the key that the certificate was issued for", "restore the right key";
    WrongIssuer "wrong-issuer" Error, "a signature by the cluster's CA", Remedy::manual("restore the right CA").or(Remedy::Renew);
    NameMissing "name-missing" Error, "every name and address that the cluster uses", Remedy::Renew;
    AdminGroupMissing "admin-group-missing" Error, "O=system:masters in the subject", Remedy::Renew;
    WrongSubject "wrong-subject" Error, "the user that its role is bound to", Remedy::Renew;
    SharedCa "shared-ca" Error, "a CA of its own", "remove this CA and what it signed, and make them again with `kubeadm init phase certs`";
    CaBundle "ca-bundle" Error, "exactly one certificate", "keep only the CA that signs";
    CaKeyReused "ca-key-reused" Error, "a key of its own", "replace the key";
    WeakKey "weak-key" Error, "RSA of at least 2048 bits, or ECDSA", "replace the key";
    UnusableKey "unusable-key" Error, "an RSA key, or an ECDSA key in SEC1 form", "convert it with `openssl ec`";
    FileMismatch "file-mismatch" Error, "what apimodel.json holds", Remedy::manual("correct apimodel.json if the file is right").or(Remedy::Renew);
    FileExposed "file-exposed" Warning, "access for its owner alone", Remedy::MakePrivate;
    WriteInterrupted "write-interrupted" Unchecked, "a finished write", "run the interrupted command again";
    Conflict "conflict" Error, "the same in both", "remove the one that is wrong, or write to another folder";
    StaleFile "stale-file" Error, "what the profile holds", Remedy::Rollout;
    ForeignFile "foreign-file" Error, "what the profile holds", Remedy::manual("check that this is the right cluster's node").or(Remedy::Rollout);
    WrongPermissions "wrong-permissions" Error, "the usual owner and mode", Remedy::Rollout;
    MastersDisagree "masters-disagree" Error, "the same on every master", Remedy::Rollout;
    StaleProcess "stale-process" Error, "the certificate in its file", Remedy::Rollout;
    NotServing "not-serving" Error, "a TLS handshake", "start it";
    KubeletLockedOut "kubelet-locked-out" Error, "a kubelet that the API server accepts", Remedy::Rollout.or("if that changes nothing, read the kubelet's log");
    ClockSkew "clock-skew" Error, "the same time, within 30 seconds", "correct the clock of the node, or of this machine";
    RolloutUnfinished "rollout-unfinished" Error, "a finished rollout", Remedy::Rollout;
    NodeUnreachable "node-unreachable" Unchecked, "an answer from every node", "check the way to the node";
    MasterAddress "master-address" Warning, "the address that `aks-engine generate` computes", "leave it for a running cluster; for a new one, remove the field and renew the certificates";
    QuotedValue "quoted-value" Warning, "a value without quotes", "remove the quotes";

    Expired "expired" Error, "a certificate within its dates", "renew it";
    NotYetValid "not-yet-valid" Error, "a certificate within its dates", "check the clock of the machine that issued it, and reissue it";
    Expiring "expiring" Warning, "more time left", "renew it";
    MissingIntermediate "missing-intermediate" Error, "a path to a trusted root", Remedy::manual("serve or append the intermediate").or(Input::Intermediate).or(Input::Root);
    WrongRoot "wrong-root" Error, "a path to a trusted root", Input::Root;
    IssuerKeyDiffers "issuer-key-differs" Error, "a signature by that issuer's key", "get the CA certificate that really signed it: a CA that is made again keeps its name and gets a new key";
    ClientCaDiffers "client-ca-differs" Warning, "a client certificate under the server's CA", "if the cluster's CA has changed, get a new kubeconfig; otherwise check it with the clients' CA as a root";
    IssuerNameEncoding "issuer-name-encoding" Error, "an issuer name that equals the CA's subject byte for byte", "reissue it with a tool that copies the CA's subject as it is";
    WrongName "wrong-name" Error, "the name among its alternative names", "connect by a name that it lists, or reissue it with this one";
    NameOnlyInCn "name-only-in-cn" Error, "the name among its alternative names", "reissue it with the name as a subject alternative name";
    WrongUsage "wrong-usage" Error, "that purpose in its extended key usage", "reissue it with that usage";
    NotACa "not-a-ca" Error, "CA:TRUE, and keyCertSign in any key usage", Remedy::manual("use a real CA's certificate").or(Remedy::IssueCa);
    PathLength "path-length" Error, "no more CAs below it than it allows", "issue from a CA higher in the chain, or reissue this one with a longer path length";
    NameConstraints "name-constraints" Error, "only names that the CAs above it permit", "use a CA whose constraints allow these names, such as an intermediate made for this purpose";
    Policy "policy" Error, "a policy that the CAs above it accept", "reissue it with a certificate policy that its CA requires";
    WeakSignature "weak-signature" Error, "SHA-256 or stronger", "reissue it with SHA-256";
    RefusedByGo "refused-by-go" Error, "a certificate that Go's crypto/x509 accepts", "reissue it without that";
    Revoked "revoked" Error, "a certificate that is not revoked", "replace it, with a new key";
    RevocationUnknown "revocation-unknown" Unchecked, "a current, complete CRL from its issuer", Input::RevocationList;
    Unsupported "unsupported" Unchecked, "a chain whose verdict in Go can be told", "try it with the Go program that will use it";

    CloudRootsInvalid "cloud-roots-invalid" Error, "a comma-separated list of CA certificates, each as base64 of PEM", Remedy::ExportTrust;
    CloudRootsIgnored "cloud-roots-ignored" Warning, "no such field on Azure Stack Hub", "remove it; nodes there trust /var/lib/waagent/Certificates.pem";
    SecretAndReference "secret-and-reference" Error, "one of the two", "remove the value or the reference";
    EncryptionKey "encryption-key" Error, "standard base64 of 16, 24 or 32 bytes", "make one with `openssl rand -base64 32`; never change it on a running cluster";
    SearchDomainIncomplete "search-domain-incomplete" Error, "name, realmUser and realmPassword", "set all three, or remove customSearchDomain";
    RealmPassword "realm-password" Error, "a password that survives double quotes in a shell", "choose a password without that character";

    VaultNotChecked "vault-not-checked" Unchecked, "access to the vault", "run again with access to the vault";
    SecretMissing "secret-missing" Error, "a secret that exists", "store it";
    SecretDisabled "secret-disabled" Error, "an enabled secret", "enable it";
    SecretExpired "secret-expired" Error, "a secret within its dates", "store a new version";
    SecretDenied "secret-denied" Unchecked, "a role or access policy that allows it", "grant the role";
    VaultFirewall "vault-firewall" Unchecked, "a network rule that lets this machine in", "add the rule";
    SecretEncoding "secret-encoding" Error, "base64 of the PEM, on one line", Remedy::Push;

    ReferenceAsText "reference-as-text" Warning, "the value itself", Remedy::Fetch;
    Unreachable "unreachable" Unchecked, "a TLS handshake", "check the address";
    Unreadable "unreadable" Unchecked, "a file that can be read", "correct the file";
    PassedOver "passed-over" Warning, "certificates that can be checked where they are", Remedy::manual("save each certificate to a file and check that").or(Input::Password);
    NothingToCheck "nothing-to-check" Unchecked, "an apimodel, certificate, kubeconfig or Secret", "check the path";
}
