//! Encrypted keys and PKCS#12.

use std::sync::OnceLock;

use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use x509_parser::asn1_rs::{Any, FromBer, Tag};

use super::{Bundle, Password};
use crate::{Cause, Error, Input, Result, Secret, limits};

pub(super) fn read_pkcs12(der: &[u8], bundle: &mut Bundle, password: Password<'_>) -> Result<()> {
    prepare(der)?;
    let container = Pkcs12::from_der(der).map_err(|_| Error::new("the PKCS#12 encoding is damaged"))?;
    // Key Vault and Windows export with an empty password, for which nobody should be prompted.
    let content = match container.parse2("") {
        Ok(content) => content,
        Err(errors) if is_unsupported(&errors) => return Err(unsupported_cipher()),
        Err(_) => container.parse2(ask(password)?.expose()).map_err(|errors| explain(&errors))?,
    };
    for certificate in content.cert.as_deref().into_iter().chain(content.ca.iter().flatten()) {
        bundle.add_certificate(certificate)?;
    }
    content.pkey.map_or(Ok(()), |key| bundle.add_key(Ok(key)))
}

pub(super) fn read_pkcs8(der: &[u8], password: Password<'_>) -> Result<PKey<Private>> {
    prepare(der)?;
    PKey::private_key_from_pkcs8_passphrase(der, ask(password)?.expose().as_bytes()).map_err(|errors| explain(&errors))
}

/// PKCS#1 or SEC1 with a `DEK-Info` header. OpenSSL reports every failure here alike, so the cipher is checked first.
pub(super) fn read_legacy(text: &Secret, block: &pem::Pem, password: Password<'_>) -> Result<PKey<Private>> {
    const CIPHERS: [&str; 5] = ["AES-128-CBC", "AES-192-CBC", "AES-256-CBC", "DES-EDE3-CBC", "DES-CBC"];
    let cipher = block.headers().get("DEK-Info").and_then(|info| info.split(',').next()).unwrap_or_default();
    if !CIPHERS.contains(&cipher.trim()) {
        return Err(unsupported_cipher());
    }
    prepare(&[])?;
    PKey::private_key_from_pem_passphrase(text.expose().as_bytes(), ask(password)?.expose().as_bytes())
        .map_err(|_| wrong_password())
}

fn ask(password: Password<'_>) -> Result<Secret> {
    let password = password()?;
    // OpenSSL takes a C string, in a buffer of 1024 bytes.
    if password.expose().contains('\0') || password.expose().len() > 1000 {
        Err(wrong_password())
    } else {
        Ok(password)
    }
}

fn prepare(der: &[u8]) -> Result<()> {
    // Older Windows encrypts the certificates of a PFX with RC2. Without the provider, that is an unsupported cipher.
    static LEGACY: OnceLock<Option<Provider>> = OnceLock::new();
    LEGACY.get_or_init(|| Provider::try_load(None, "legacy", true).ok());
    if rounds(der, 0) > limits::PASSWORD_ROUNDS {
        let limit = limits::PASSWORD_ROUNDS;
        return Err(Error::new(format!("its password derivation is past the limit of {limit} rounds"))
            .hint("export it again with fewer rounds"));
    }
    Ok(())
}

/// The derivation work that a file asks for. Every scheme writes its count right after the salt, and scrypt follows
/// that with two factors.
fn rounds(mut der: &[u8], depth: usize) -> u64 {
    let mut fields = Vec::new();
    while let Ok((rest, field)) = Any::from_ber(der) {
        fields.push(field);
        der = rest;
    }
    let mut total: u64 = 0;
    for (index, field) in fields.iter().enumerate() {
        let is_octets = field.tag() == Tag::OctetString;
        if is_octets {
            let numbers = fields[index + 1..].iter().take_while(|next| next.tag() == Tag::Integer).take(3);
            let numbers: Vec<u64> = numbers.map(|number| number.as_u64().unwrap_or(u64::MAX)).collect();
            total = total.saturating_add(match numbers[..] {
                [cost, block_size, lanes] => cost.saturating_mul(block_size).saturating_mul(lanes),
                [count, ..] => count,
                [] => 0,
            });
        }
        if depth < limits::NESTING && (field.header.is_constructed() || is_octets && is_one_sequence(field.data)) {
            total = total.saturating_add(rounds(field.data, depth + 1));
        }
    }
    total
}

/// Tells nested structure from ciphertext.
fn is_one_sequence(bytes: &[u8]) -> bool {
    matches!(Any::from_ber(bytes), Ok(([], inner)) if inner.tag() == Tag::Sequence && inner.data.first() == Some(&0x30))
}

fn is_unsupported(errors: &ErrorStack) -> bool {
    let mut reasons = errors.errors().iter().filter_map(openssl::error::Error::reason);
    reasons.any(|reason| reason.starts_with("unsupported") || reason.starts_with("unknown"))
}

fn explain(errors: &ErrorStack) -> Error {
    if is_unsupported(errors) { unsupported_cipher() } else { wrong_password() }
}

fn wrong_password() -> Error {
    Cause::WrongPassword.hint(Input::Password)
}

fn unsupported_cipher() -> Error {
    Error::new("it is encrypted with an unsupported cipher").hint("export it again with AES or 3DES")
}
