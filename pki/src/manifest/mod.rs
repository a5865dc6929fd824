//! Reading the other documents that carry certificates: kubeconfigs, Secrets and ARM parameters.

pub(crate) mod kubeconfig;
pub(crate) mod parameters;
pub(crate) mod secret;

use crate::formats::document::Field;
use crate::{Result, SecretBytes, text};

/// The bytes in a base64 field.
fn decoded(field: &Field<'_>) -> Result<Option<SecretBytes>> {
    let decode = |value| {
        let problem = if crate::formats::is_placeholder(value) { "it holds a placeholder" } else { "it is not base64" };
        text::from_base64(value).ok_or_else(|| field.wrong(problem))
    };
    field.text()?.map(decode).transpose()
}
