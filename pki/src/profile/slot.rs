//! What fills one place of a profile, and reading it from a field, a file or a vault.

use super::{Part, Place, Role};
use crate::azure::Pending;
use crate::formats::is_placeholder;
use crate::formats::reference::Reference;
use crate::x509::{Bundle, Certificate, PrivateKey, chain_ends, holds_material, no_password};
use crate::{Error, Result, Secret, text};

#[derive(Clone, Debug)]
pub(crate) struct Slot {
    /// Set when the value lives in a vault, whether or not it has been read.
    pub(crate) reference: Option<Reference>,
    pub(crate) content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Empty,
    Pending(Pending),
    Material(Material),
    Flawed(Flaw),
}

/// Certificates or a key, with the PEM that nodes get.
#[derive(Clone, Debug)]
pub(crate) struct Material {
    pub(crate) text: Secret,
    pub(crate) certificates: Vec<Certificate>,
    pub(crate) key: Option<PrivateKey>,
    /// How the vault's value differs from the one-line base64 of PEM that ARM must pass on.
    pub(crate) undeliverable: Option<&'static str>,
}

/// Why a value is of no use.
#[derive(Clone, Debug)]
pub(crate) enum Flaw {
    Placeholder,
    Base64,
    NearMiss(Error),
    Unreadable(Error),
}

impl Slot {
    pub(crate) fn is_empty(&self) -> bool {
        matches!(self.content, Content::Empty)
    }

    /// Reads an apimodel's string, which reaches the nodes exactly as it is.
    pub(crate) fn from_field(text: &str, part: Part) -> Self {
        let flawed = |flaw| Self::inline(Content::Flawed(flaw));
        if text.is_empty() {
            return Self::inline(Content::Empty);
        } else if text.contains("-----BEGIN ") {
            return Material::exact(text.as_bytes(), part).into();
        }
        match Reference::in_field(text) {
            Some(Ok(reference)) => reference.into(),
            Some(Err(error)) => flawed(Flaw::NearMiss(error)),
            None if is_placeholder(text) => flawed(Flaw::Placeholder),
            None if text::from_base64(text).is_some_and(|bytes| holds_material(bytes.expose())) => flawed(Flaw::Base64),
            None => flawed(Flaw::Unreadable(Error::new("it is neither PEM nor a Key Vault reference"))),
        }
    }

    pub(crate) fn from_file(bytes: &[u8], place: Place) -> Self {
        if bytes.is_empty() { Self::inline(Content::Empty) } else { Material::extract(bytes, place).into() }
    }

    fn inline(content: Content) -> Self {
        Self { reference: None, content }
    }

    /// Takes in what the vault holds for this slot's reference.
    pub(crate) fn with_stored(&self, value: &Secret, place: Place) -> Self {
        let stored = value.expose();
        let decoded = text::from_base64(stored);
        let material = Material::extract(decoded.as_ref().map_or(stored.as_bytes(), |bytes| bytes.expose()), place);
        let material = material.map(|material| Material {
            undeliverable: match decoded {
                None => Some("raw PEM"),
                Some(bytes) if bytes.expose() != material.text.expose().as_bytes() => {
                    Some("base64 of something other than exactly this PEM, such as a PFX")
                }
                Some(_) => stored.contains(char::is_whitespace).then_some("base64 with line breaks or blanks"),
            },
            ..material
        });
        let content = match material {
            Err(_) if is_placeholder(stored) => Content::Flawed(Flaw::Placeholder),
            other => Self::from(other).content,
        };
        Self { reference: self.reference.clone(), content }
    }

    /// Whether both stand for the same certificate, key or secret.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        match (&self.content, &other.content) {
            (Content::Material(ours), Content::Material(theirs)) => {
                ours.certificates == theirs.certificates && ours.key == theirs.key
            }
            _ => self.reference.is_some() && self.reference == other.reference,
        }
    }
}

impl From<Reference> for Slot {
    fn from(reference: Reference) -> Self {
        Self { content: Content::Pending((&reference.secret).into()), reference: Some(reference) }
    }
}

impl From<Result<Material>> for Slot {
    fn from(material: Result<Material>) -> Self {
        Self::inline(material.map_or_else(|error| Content::Flawed(Flaw::Unreadable(error)), Content::Material))
    }
}

impl From<Material> for Slot {
    fn from(material: Material) -> Self {
        Self::inline(Content::Material(material))
    }
}

impl Material {
    pub(crate) fn of_certificates(certificates: Vec<Certificate>) -> Self {
        let text = Secret::new(certificates.iter().map(Certificate::to_pem).collect());
        Self { text, certificates, key: None, undeliverable: None }
    }

    pub(crate) fn of_key(key: PrivateKey) -> Result<Self> {
        Ok(Self { text: key.to_pem()?, certificates: Vec::new(), key: Some(key), undeliverable: None })
    }

    /// Accepts only what Go reads as this part and nothing else.
    pub(crate) fn exact(bytes: &[u8], part: Part) -> Result<Self> {
        let (bundle, text) = (Bundle::read_exact(bytes)?, String::from_utf8_lossy(bytes));
        let problem = match (part, bundle.certificates.len(), bundle.keys.len()) {
            (Part::Certificate, 0, 0) => "it holds no certificate",
            (Part::Certificate, _, 1..) => "it holds a private key, where only certificates belong",
            (Part::Key, _, 0) => "it holds no private key",
            (Part::Key, _, 2..) => "it holds several private keys",
            _ => {
                let certificates = if part == Part::Key { Vec::new() } else { bundle.certificates.clone() };
                return Ok(Self {
                    text: Secret::new(text.into_owned()),
                    certificates,
                    key: bundle.keys.first().cloned(),
                    undeliverable: None,
                });
            }
        };
        Err(Error::new(problem))
    }

    /// Takes this place's part out of any supported form. Text that is already right is kept byte for byte.
    fn extract(bytes: &[u8], place: Place) -> Result<Self> {
        // A key's file may hold its certificate too, and that is left behind.
        let is_clean = |material: &Self| {
            std::str::from_utf8(bytes).is_ok()
                && (place.part == Part::Certificate || !material.text.expose().contains("CERTIFICATE-"))
        };
        if let Some(material) = Self::exact(bytes, place.part).ok().filter(is_clean) {
            return Ok(material);
        }
        let bundle = Bundle::read(bytes, &no_password)?;
        if bundle.is_empty() {
            return Err(Error::new("it is neither PEM nor PFX, nor whole base64 of either")
                .hint("if only one line of a wrapped value was copied, copy all of it"));
        }
        if place.part == Part::Key {
            return match bundle.keys.as_slice() {
                [key] => Self::of_key(key.clone()),
                [] => Err(Error::new("it holds no private key")
                    .hint("a vault's certificate has one only if its policy made it exportable")),
                _ => Err(Error::new("it holds several private keys")),
            };
        }
        let own = bundle
            .pair()
            .ok()
            .map(|(own, _)| own)
            .or_else(|| chain_ends(&bundle.certificates).first().copied().cloned());
        let own = own.ok_or_else(|| Error::new("it holds no certificate"))?;
        // A key singles out the signer in a CA's chain. Without one, a bundle stays a bundle and is reported as such.
        let wanted = |other: &&Certificate| {
            if place.role == Role::Ca { bundle.keys.is_empty() } else { !other.is_self_signed() }
        };
        let others = bundle.certificates.iter().filter(|other| **other != own).filter(wanted).cloned();
        Ok(Self::of_certificates([own.clone()].into_iter().chain(others).collect()))
    }
}
