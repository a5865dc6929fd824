//! Changing the certificates inside a kubeconfig, and nothing else of what its owner has made of it.

use super::document::{self, Field};
use super::kubeconfig::is_kubeconfig;
use crate::x509::{Bundle, Certificate};
use crate::{Error, Result, Secret, text};

/// One or more certificates, and how the kubeconfig writes them.
pub(crate) struct Embedded {
    pub(crate) chain: Vec<Certificate>,
    pub(crate) base64: String,
}

pub(crate) fn client_certificates(config: &str) -> Result<Vec<Embedded>> {
    read(config, "users", "user.client-certificate-data")
}

pub(crate) fn roots(config: &str) -> Result<Vec<Embedded>> {
    read(config, "clusters", "cluster.certificate-authority-data")
}

/// `config` with `pem` wherever it had `base64`.
pub(crate) fn replace(config: &Secret, base64: &str, pem: &str) -> Result<Secret> {
    if !config.expose().contains(base64) {
        return Err(
            Error::new("a certificate in the kubeconfig is wrapped or escaped").hint("put its base64 on one line")
        );
    }
    Ok(Secret::new(config.expose().replace(base64, text::to_base64(pem).expose())))
}

fn read(config: &str, list: &str, path: &str) -> Result<Vec<Embedded>> {
    let documents = document::parse(config)?;
    let only = documents.first().filter(|document| is_kubeconfig(document));
    let mut found = Vec::new();
    for entry in Field::root(only.ok_or_else(|| Error::new("it is not a kubeconfig"))?).key(list)?.items()? {
        let field = entry.at(path)?;
        if let (Some(base64), Some(pem)) = (field.text()?, field.base64()?) {
            let chain = Bundle::read_exact_certificates(pem.expose()).map_err(|error| error.within(&field.path))?;
            found.push(Embedded { chain, base64: base64.to_owned() });
        }
    }
    Ok(found)
}
