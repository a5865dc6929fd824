//! Bounds on input, all well above real use. `docs/security.md` lists them for users.

/// Bytes in one input file.
pub const FILE_BYTES: u64 = 500 << 20;
/// Bytes in one reply from a server.
pub(crate) const REPLY_BYTES: usize = 1 << 20;
/// Levels of nesting in JSON or YAML.
pub(crate) const NESTING: usize = 64;
/// Values of JSON or YAML that are in memory at once: those of one document, or of one item of a Kubernetes list.
pub(crate) const VALUES: usize = 1_000_000;
/// Bytes of memory that the anchors and aliases of one YAML file may copy.
pub(crate) const ALIAS_BYTES: usize = 32 << 20;
/// Bytes that redaction unpacks from one compressed value. A larger one is hidden whole.
pub(crate) const UNPACKED_BYTES: usize = 16 << 20;
/// Bytes that redaction decodes and unpacks for each byte of its input, beyond a few values of the largest size.
pub(crate) const UNPACKED_PER_BYTE: usize = 64;
/// Layers of escapes, base64 and compression that redaction looks through. A value with more is hidden whole.
pub(crate) const WRAPPINGS: usize = 12;
/// Extra names that an apimodel or a command may ask for.
pub(crate) const EXTRA_NAMES: usize = 1_000;
/// Names in a certificate that is read.
pub(crate) const CERTIFICATE_NAMES: usize = 5_000;
/// Entries in a list of etcd peers.
pub(crate) const PEERS: usize = 100;
/// Issuers that are written out after a new certificate.
pub(crate) const CHAIN_LENGTH: usize = 16;
/// CAs of one name that are tried when certificates are only put in order, and not judged.
pub(crate) const NAMESAKES: usize = 100;
/// Rounds of password derivation in one encrypted key or PKCS#12 file.
pub(crate) const PASSWORD_ROUNDS: u64 = 5_000_000;
/// Bits in an RSA key.
pub(crate) const RSA_BITS: usize = 16_384;
