//! Renewing a certificate that stands alone, with its key, subject and names.

use super::issue::{Issued, Kind, Order, Signing, pair_files};
use crate::check::Refusal;
use crate::formats::File;
use crate::formats::embedded::{self, Embedded};
use crate::x509::{Authority, Bundle, Certificate, Name, Template, Validity};
use crate::{Cause, Error, Input, Remedy, Result, Secret, text};

/// What an earlier run wrote.
#[derive(Debug)]
pub struct Existing {
    certificate: Certificate,
    /// The CAs that are stored with it.
    above: Vec<Certificate>,
    holder: Holder,
}

#[derive(Debug)]
enum Holder {
    Files(Bundle),
    /// The whole text, and the certificate's base64 in it.
    Kubeconfig(Secret, String),
}

impl Existing {
    /// The content of `NAME.crt`, and of `NAME.key` if that is at hand.
    pub fn pair(bundle: Bundle) -> Result<Self> {
        let certificate = bundle.certificates.first().ok_or_else(|| Error::new("there is no certificate in it"))?;
        if bundle.keys.iter().any(|key| key.public_key() != certificate.public_key()) {
            return Err(
                Error::new("the key beside it is not its own").hint("restore the right key, or issue a new pair")
            );
        }
        let above = bundle.certificates[1..].to_vec();
        Ok(Self { certificate: certificate.clone(), above, holder: Holder::Files(bundle) })
    }

    /// The certificate of `user` in a kubeconfig.
    pub fn kubeconfig(bytes: &[u8], user: &str) -> Result<Self> {
        let config = text::decode(bytes)?;
        let mut found = embedded::client_certificates(config.expose())?;
        found.retain(|held| held.chain[0].subject().common_name().as_deref() == Some(user));
        found.dedup_by(|one, other| one.base64 == other.base64);
        match <[Embedded; 1]>::try_from(found) {
            Ok([held]) => {
                let roots = embedded::roots(config.expose())?.into_iter().flat_map(|root| root.chain);
                let above = held.chain[1..].iter().cloned().chain(roots).collect();
                Ok(Self { certificate: held.chain[0].clone(), above, holder: Holder::Kubeconfig(config, held.base64) })
            }
            Err(found) => {
                Err(Error::new(format!("expected one client certificate of \"{user}\" in it, found {}", found.len())))
            }
        }
    }

    /// Whether it ends with a CA above it, so that its length says nothing of what was wanted.
    fn was_cut_short(&self) -> bool {
        self.above.iter().any(|ca| ca.not_after() == self.certificate.not_after())
    }

    fn refuse_other_kind(&self, kind: &Kind) -> Result<()> {
        let old = &self.certificate;
        let is_receptor = old.names().iter().any(|name| matches!(name, Name::Receptor(_)));
        // AWX's own certificates state no usage.
        let has_usage = old.purposes().is_none_or(|purposes| purposes == kind.purposes());
        let fits = match kind {
            Kind::Ca => old.is_ca(),
            Kind::Receptor(_) => !old.is_ca() && is_receptor,
            _ => !old.is_ca() && !is_receptor && has_usage,
        };
        if fits {
            Ok(())
        } else {
            Err(Error::new("the existing certificate is of another kind").hint("name the KIND that it was issued as"))
        }
    }
}

impl Order {
    /// Extends a root under the same name and key.
    pub fn renew_root(&self, existing: &Existing) -> Result<Issued, Refusal> {
        existing.refuse_other_kind(&Kind::Ca)?;
        let (old, Holder::Files(bundle)) = (&existing.certificate, &existing.holder) else {
            return Err(Error::new("a kubeconfig holds no CA's key").into());
        };
        if !old.is_self_signed() {
            return Err(Cause::CaIsIntermediate { issuer: old.issuer().to_string() }.hint(Input::Ca).into());
        }
        let key = bundle.keys.first().ok_or_else(|| Error::new("a root signs itself, and its key is not beside it"))?;
        let root = Authority::self_signed(&self.template_like(existing, &Kind::Ca)?, key.clone())?;
        let certificate = root.certificate().clone();
        let files = pair_files(&self.file_stem(false)?, certificate.to_pem(), None)?;
        Ok(Issued { warnings: self.check(&certificate, &certificate, &[])?, certificate, files, is_cut_short: false })
    }

    /// Signs `existing` anew. Unless `force` is set it must be this CA's, as nothing else vouches for its groups and names.
    pub fn renew(&self, existing: &Existing, signing: &Signing, force: bool) -> Result<Issued, Refusal> {
        let (old, ca) = (&existing.certificate, signing.signer.issuer.certificate());
        existing.refuse_other_kind(&signing.kind)?;
        signing.refuse_unsafe()?;
        if old.is_ca() && old.public_key() == ca.public_key() {
            let hint = "give the CA that signed it, or no signer if it is a root";
            return Err(Error::new("the signer is the CA that is being renewed").hint(hint).into());
        } else if !force && !old.is_issued_by(ca) {
            let error =
                Error::new(format!("\"{}\" was not signed by this CA, but by \"{}\"", old.subject(), old.issuer()));
            return Err(error.hint(Remedy::manual("give the CA that signed it").or(Remedy::Force)).into());
        }
        let template = self.template_like(existing, &signing.kind)?;
        self.certify(signing, &template, old.public_key(), |chain| match &existing.holder {
            Holder::Files(_) => pair_files(&self.file_stem(false)?, chain, None),
            Holder::Kubeconfig(config, base64) => {
                let mut config = embedded::replace(config, base64, &chain)?;
                // The copy of the CA would otherwise expire, or stay behind after a rotation.
                for root in embedded::roots(config.expose())? {
                    if matches!(&root.chain[..], [only] if only != ca && old.is_issued_by(only))
                        && config.expose().contains(&root.base64)
                    {
                        config = embedded::replace(&config, &root.base64, &ca.to_pem())?;
                    }
                }
                Ok(vec![File::secret(format!("{}.kubeconfig", self.file_stem(true)?), config)])
            }
        })
    }

    fn template_like(&self, existing: &Existing, kind: &Kind) -> Result<Template> {
        let old = &existing.certificate;
        let (as_before, by_default) =
            (Validity::extending(self.now, old), Validity::new(self.now, kind.default_validity()));
        let validity = match self.validity {
            Some(period) => Validity::new(self.now, period),
            None if existing.was_cut_short() && by_default.not_after > as_before.not_after => by_default,
            None => as_before,
        };
        let added = match kind {
            Kind::Ca if validity.not_after < old.not_after() => {
                return Err(Cause::WouldShortenCa(old.not_after()).hint(Input::LongerCaValidity));
            }
            Kind::Ca => return Ok(Template::ca_like(old, validity)),
            Kind::Server(names) | Kind::Receptor(names) => names.as_slice(),
            Kind::User { .. } => &[],
        };
        kind.leaf_template(old.subject().clone(), [old.names(), added].concat(), validity)
    }
}
