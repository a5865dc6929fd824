use super::*;
use crate::x509::Purpose::{Client, Server};
use crate::x509::der::{OID, SEQUENCE, constructed};
use crate::x509::testing::{Draft, field};

const SERVERS: &[u8] = &[OID, 8, 0x2b, 6, 1, 5, 5, 7, 3, 1];
const CLIENTS: &[u8] = &[OID, 8, 0x2b, 6, 1, 5, 5, 7, 3, 2];
const MAIL: &[u8] = &[OID, 8, 0x2b, 6, 1, 5, 5, 7, 3, 4];
const ANY_USE: &[u8] = &[OID, 4, 0x55, 0x1d, 37, 0];

fn root(key: u32) -> Certificate {
    Draft::ca("root", key).self_signed()
}

fn with_settings(certificate: &Certificate, trusted: &[u8], rejected: &[u8]) -> String {
    let settings = field(SEQUENCE, &[&field(SEQUENCE, &[trusted]), &field(constructed(0), &[rejected])]);
    encode_pem(trusted::LABEL, &[certificate.der(), &settings].concat()).expose().clone()
}

fn error(result: Result<impl std::fmt::Debug>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn a_certificate_is_the_same_however_it_was_saved() {
    let (expected, pem) = (root(1), root(1).to_pem());
    let utf16: Vec<u8> = format!("\u{feff}{pem}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        expected.der().to_vec(),
        [expected.der(), b"\r\n"].concat(),
        text::to_base64(expected.der()).expose().as_bytes().to_vec(),
        text::to_base64(&pem).expose().as_bytes().to_vec(),
        pem.replace('\n', "\r\n  ").into_bytes(),
        [b"Z\xfcrich\n", pem.as_bytes()].concat(),
        pem.replace("CERTIFICATE", trusted::LABEL).into_bytes(),
        utf16,
    ] {
        assert_eq!(Bundle::read(&bytes, &no_password).unwrap().certificates, std::slice::from_ref(&expected));
    }
}

#[test]
fn damage_is_named() {
    let (certificate, pem) = (root(1), root(1).to_pem());
    for (bytes, cause) in [
        (&pem.as_bytes()[..100], "cut short"),
        (pem.replace('\n', " ").as_bytes(), "lost its line breaks"),
        (pem.replacen('\n', "\n!", 1).as_bytes(), "not valid base64"),
        (&certificate.der()[..100], "cut short"),
        (&certificate.der().repeat(2), "more data after"),
    ] {
        assert!(error(Bundle::read(bytes, &no_password)).contains(cause), "{cause}");
    }
}

#[test]
fn trust_settings_limit_a_root() {
    let none: &[u8] = &[];
    for (trusted, rejected, expected) in [
        (none, none, &[Server, Client][..]),
        (ANY_USE, MAIL, &[Server, Client]),
        (SERVERS, none, &[Server]),
        (ANY_USE, SERVERS, &[Client]),
        (CLIENTS, CLIENTS, &[]),
        (MAIL, none, &[]),
        (SERVERS, ANY_USE, &[]),
    ] {
        let bundle = Bundle::read(with_settings(&root(1), trusted, rejected).as_bytes(), &no_password).unwrap();
        assert_eq!(bundle.certificates[0].trusted_for(), Some(expected), "{trusted:?} {rejected:?}");
    }
}

#[test]
fn a_rejected_root_is_left_out_with_its_plain_copy() {
    let rejected = with_settings(&root(1), &[], SERVERS);
    let bundle = [root(1).to_pem(), rejected.clone(), root(2).to_pem()].concat();
    assert_eq!(Bundle::read_certificates(bundle.as_bytes(), &no_password).unwrap(), [root(2)]);
    assert!(error(Bundle::read_certificates(rejected.as_bytes(), &no_password)).contains("trust settings"));
    assert!(error(Bundle::read_exact(bundle.as_bytes())).contains("TRUSTED CERTIFICATE, which Go cannot read"));
}

#[test]
fn a_keystore_gives_its_certificates_and_no_key() {
    let block = |bytes: &[u8]| [&u32::try_from(bytes.len()).unwrap().to_be_bytes(), bytes].concat();
    let entry = |kind: u8| [&[0, 0, 0, kind, 0, 1, b'a'][..], &[0; 8]].concat();
    let stored = |key| [&b"\0\x05X.509"[..], &block(root(key).der())].concat();
    let entries =
        [entry(2), stored(1), entry(1), block(b"sealed key"), vec![0, 0, 0, 2], stored(2), stored(3)].concat();
    for magic in [[0xfe, 0xed, 0xfe, 0xed], [0xce; 4]] {
        let keystore = [&magic[..], &[0, 0, 0, 2, 0, 0, 0, 2], &entries].concat();
        assert!(holds_material(&keystore));
        assert_eq!(Bundle::read_unlocked(&keystore, &no_password).unwrap().certificates, [1, 2, 3].map(root));
        assert!(format!("{:?}", Bundle::read(&keystore, &no_password).unwrap_err().remedy).contains("keytool"));
        for length in 5..keystore.len() {
            assert!(error(Bundle::read_unlocked(&keystore[..length], &no_password)).contains("cut short"));
        }
    }
}
