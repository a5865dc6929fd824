//! PEM: finding the blocks in a text, and naming the ways in which copying breaks them.

use openssl::ec::EcKey;
use openssl::pkey::PKey;
use openssl::rsa::Rsa;
use rustls_pemfile::Item;
use zeroize::Zeroizing;

use super::{Bundle, Keys, Password, encrypted, trusted};
use crate::x509::{Certificate, RevocationList};
use crate::{Error, Result, Secret, text};

pub(super) const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";

/// Harm that PEM suffers on its way through shells, portals and variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Damage {
    FirstLineOnly,
    CutShort,
    LostLineBreaks,
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::new(match damage {
            Damage::FirstLineOnly => "only the first line of the PEM is there",
            Damage::CutShort => "the PEM is cut short: its END line is missing",
            Damage::LostLineBreaks => "the PEM has lost its line breaks",
        })
        .hint("copy it again from the original file")
    }
}

pub(in crate::x509) fn encode(label: &str, der: &[u8]) -> Secret {
    let block = pem::Pem::new(label, der);
    let text = Secret::new(pem::encode_config(&block, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF)));
    drop(Secret::new(block.into_contents()));
    text
}

/// Adds every block of `text` to `bundle`. Text around blocks, indentation and trailing blanks make no difference.
pub(super) fn read(text: &str, bundle: &mut Bundle, keys: Keys, password: Password<'_>) -> Result<()> {
    for piece in text.split(BEGIN).skip(1) {
        let (label, rest) = piece.split_once(DASHES).ok_or(Damage::CutShort)?;
        if label.ends_with("PRIVATE KEY") && keys == Keys::Skip {
            continue;
        }
        let body = body(rest)?;
        if label == "X509 CRL" {
            // It can be tens of megabytes, of which `tidy` and a PEM parser would each make a copy.
            let der = text::from_base64(body).ok_or_else(not_base64)?;
            bundle.revocation_lists.push(RevocationList::from_der(der.expose())?);
            continue;
        }
        // Certificates come by the thousand, and need no constant-time decoder. An untidy one goes the way of keys.
        if label == "CERTIFICATE"
            && let Some(der) = text::from_base64(body)
        {
            add_certificate(der.expose(), bundle)?;
            continue;
        }
        let block = tidy(label, body);
        let is_encrypted = label == "ENCRYPTED PRIVATE KEY" || block.expose().contains("Proc-Type:");
        match label {
            _ if is_encrypted && keys != Keys::Read => {}
            "ENCRYPTED PRIVATE KEY" | "PKCS7" | "CMS" | "PKCS #7 SIGNED DATA" | "NEW CERTIFICATE REQUEST" => {
                bundle.add_der(parse_any(&block)?.contents(), keys, password)?;
            }
            _ if is_encrypted => bundle.add_key(Ok(encrypted::read_legacy(&block, &parse_any(&block)?, password)?))?,
            "OPENSSH PRIVATE KEY" | "DSA PRIVATE KEY" if keys != Keys::Read => {}
            trusted::LABEL => bundle.certificates.push(trusted::read(parse_any(&block)?.contents())?),
            "OPENSSH PRIVATE KEY" | "DSA PRIVATE KEY" => {
                return Err(Error::new(format!("PEM of the kind {label} is not supported"))
                    .hint("convert it to a plain PRIVATE KEY"));
            }
            _ => add_plain(&block, bundle)?,
        }
    }
    Ok(())
}

/// Refuses what only our own reader forgives. Go's would find no block in it.
pub(super) fn require_exact(text: &str) -> Result<()> {
    let is_marker = |line: &&str| line.contains(BEGIN) || line.contains(END);
    let markers: Vec<&str> = text.lines().filter(is_marker).map(str::trim_end).collect();
    let stands_alone =
        |line: &&str| line.starts_with(DASHES) && line.ends_with(DASHES) && line.matches(DASHES).count() == 2;
    let is_closed = |pair: &[&str]| matches!(pair, [begin, end] if begin.strip_prefix(BEGIN).is_some_and(|label| end.strip_prefix(END) == Some(label)));
    if markers.is_empty() {
        Err(Error::new("it is not PEM").hint("it may be DER, UTF-16, or encoded in base64 once too often"))
    } else if markers[0].starts_with('\u{feff}') {
        Err(Error::new("it begins with a byte order mark, so Go cannot read it").hint("save it as UTF-8 without a BOM"))
    } else if !markers.iter().all(stands_alone) {
        Err(Error::new("its BEGIN and END lines do not stand alone at the start of a line, so Go cannot read it")
            .hint("remove the indentation or other characters around them"))
    } else if !markers.chunks(2).all(is_closed) {
        Err(Error::new("an END line does not match its BEGIN line").hint("copy it again from the original file"))
    } else {
        Ok(())
    }
}

fn body(after_first_line: &str) -> Result<&str, Damage> {
    let Some((body, _)) = after_first_line.split_once(END) else {
        return Err(if after_first_line.trim().is_empty() { Damage::FirstLineOnly } else { Damage::CutShort });
    };
    if body.contains(['\n', '\r']) { Ok(body) } else { Err(Damage::LostLineBreaks) }
}

fn tidy(label: &str, body: &str) -> Secret {
    let mut block = String::with_capacity(body.len() + 2 * label.len() + 40);
    block.extend([BEGIN, label, DASHES, "\n"]);
    let mut in_headers = false;
    for line in body.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()) {
        let is_header = line.contains(':');
        block.extend([if in_headers && !is_header { "\n" } else { "" }, line, "\n"]);
        in_headers = is_header;
    }
    block.extend([END, label, DASHES, "\n"]);
    Secret::new(block)
}

fn not_base64() -> Error {
    Error::new("the body of a PEM block is not valid base64").hint("copy it again from the original file")
}

/// The only use of rustls-pemfile. Its errors quote the input, so they are not passed on.
fn add_plain(block: &Secret, bundle: &mut Bundle) -> Result<()> {
    match rustls_pemfile::read_one_from_slice(block.expose().as_bytes()).map_err(|_| not_base64())? {
        Some((Item::X509Certificate(der), _)) => add_certificate(&der, bundle)?,
        Some((Item::Pkcs1Key(key), _)) => {
            bundle
                .add_key(Rsa::private_key_from_der(Zeroizing::new(key).secret_pkcs1_der()).and_then(PKey::from_rsa))?;
        }
        Some((Item::Sec1Key(key), _)) => {
            let key = EcKey::private_key_from_der(Zeroizing::new(key).secret_sec1_der());
            bundle.add_key(key.and_then(PKey::from_ec_key))?;
        }
        Some((Item::Pkcs8Key(key), _)) => {
            bundle.add_key(PKey::private_key_from_pkcs8(Zeroizing::new(key).secret_pkcs8_der()))?;
        }
        Some((Item::Csr(der), _)) => bundle.requests.push(der.to_vec()),
        _ => {}
    }
    Ok(())
}

fn add_certificate(der: &[u8], bundle: &mut Bundle) -> Result<()> {
    match Certificate::from_der(der) {
        Ok(certificate) => bundle.certificates.push(certificate),
        // Microsoft's certificate services label a PKCS#7 chain as a certificate.
        Err(error) => bundle.add_pkcs7(der).map_err(|_| error)?,
    }
    Ok(())
}

/// For the labels and headers that rustls-pemfile passes over.
fn parse_any(block: &Secret) -> Result<pem::Pem> {
    pem::parse(block.expose()).map_err(|_| not_base64())
}
