//! The stand-in's keys. The `openssl` command reads them and signs, so none of our own code is on this side.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{Reply, Request};

/// Each curve with its algorithm and the bytes of one number.
const CURVES: [(&str, &str, usize); 3] = [("P-256", "ES256", 32), ("P-384", "ES384", 48), ("P-521", "ES512", 66)];

/// One version of a key.
pub(crate) struct Key {
    pub(crate) file: NamedTempFile,
    /// The public half as a JSON Web Key, with `kty` and `key_ops`.
    pub(crate) public: Value,
    pub(crate) attributes: Value,
}

impl Key {
    pub(crate) fn import(file: &Path) -> Self {
        let description = String::from_utf8(openssl("pkey -noout -text_pub -in", file, &[])).unwrap();
        let encode = |bytes: &[u8]| URL_SAFE_NO_PAD.encode(bytes);
        let mut public = match CURVES.into_iter().find(|(curve, ..)| description.contains(curve)) {
            Some((curve, _, size)) => {
                let info = openssl("pkey -pubout -outform DER -in", file, &[]);
                let (x, y) = info[info.len() - 2 * size..].split_at(size);
                json!({"kty": "EC", "crv": curve, "x": encode(x), "y": encode(y)})
            }
            None => {
                assert!(description.contains("Exponent: 65537"), "{description}");
                let line = String::from_utf8(openssl("rsa -noout -modulus -in", file, &[])).unwrap();
                json!({"kty": "RSA", "n": encode(&from_hex(line.trim().trim_start_matches("Modulus="))), "e": "AQAB"})
            }
        };
        public["key_ops"] = json!(["sign", "verify"]);
        let copy = NamedTempFile::new().unwrap();
        std::fs::copy(file, &copy).unwrap();
        Self { file: copy, public, attributes: json!({"enabled": true}) }
    }

    fn sign(&self, body: &Value) -> Option<Vec<u8>> {
        let digest = URL_SAFE_NO_PAD.decode(body["value"].as_str()?).ok()?;
        let algorithm = body["alg"].as_str()?;
        let curve = CURVES.into_iter().find(|(curve, ..)| self.public["crv"] == *curve);
        let bits = digest.len() * 8;
        if algorithm != curve.map_or("RS256", |(_, algorithm, _)| algorithm) || algorithm[2..] != bits.to_string() {
            return None;
        }
        let signature = openssl(&format!("pkeyutl -sign -pkeyopt digest:sha{bits} -inkey"), self.file.path(), &digest);
        let Some((_, _, size)) = curve else { return Some(signature) };
        let fields =
            String::from_utf8(openssl("asn1parse -inform DER -in", "/dev/stdin".as_ref(), &signature)).unwrap();
        let numbers = fields.lines().skip(1).map(|line| line.rsplit(':').next().unwrap());
        Some(numbers.flat_map(|number| from_hex(&format!("{number:0>digits$}", digits = 2 * size))).collect())
    }
}

/// Answers `GET /keys/NAME[/VERSION]` and `POST /keys/NAME/VERSION/sign`. `rest` is what follows the name.
pub(super) fn answer(versions: &[Key], name: &str, rest: &str, request: &Request) -> Reply {
    let (version, operation) = rest.split_once('/').unwrap_or((rest, ""));
    let number = if version.is_empty() { versions.len() } else { version.parse().unwrap_or(0) };
    let Some(key) = number.checked_sub(1).and_then(|index| versions.get(index)) else {
        return Reply::error(404, "KeyNotFound");
    };
    let id = format!("https://{}/keys/{name}/{number:032}", request.host);
    match (request.method.as_str(), operation) {
        _ if key.attributes["enabled"] == false => Reply::error(403, "KeyDisabled"),
        ("GET", "") => {
            let mut public = key.public.clone();
            public["kid"] = id.into();
            Reply::Json(200, json!({"key": public, "attributes": key.attributes}))
        }
        ("POST", "sign") => match key.sign(&serde_json::from_slice(&request.body).unwrap_or_default()) {
            Some(signature) => Reply::Json(200, json!({"kid": id, "value": URL_SAFE_NO_PAD.encode(signature)})),
            None => Reply::error(400, "BadParameter"),
        },
        _ => Reply::error(405, "MethodNotAllowed"),
    }
}

fn openssl(arguments: &str, file: &Path, input: &[u8]) -> Vec<u8> {
    let mut command = Command::new("openssl");
    let mut child =
        command.args(arguments.split(' ')).arg(file).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "openssl {arguments}");
    output.stdout
}

fn from_hex(digits: &str) -> Vec<u8> {
    (0..digits.len()).step_by(2).map(|start| u8::from_str_radix(&digits[start..start + 2], 16).unwrap()).collect()
}
