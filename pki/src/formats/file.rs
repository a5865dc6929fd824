//! What the library hands its caller to write.

use crate::Secret;

/// Named text.
#[derive(Clone, Debug)]
pub struct File {
    /// The path within the output folder, with `/` between its parts.
    pub name: String,
    /// The text.
    pub content: Content,
}

/// Text that says whether it must be kept from others.
#[derive(Clone, Debug)]
#[expect(missing_docs)]
pub enum Content {
    Public(String),
    Secret(Secret),
}

impl File {
    /// A file that only its owner may read.
    pub fn secret(name: impl Into<String>, content: Secret) -> Self {
        Self { name: name.into(), content: Content::Secret(content) }
    }

    /// A file that anybody may read.
    pub fn public(name: impl Into<String>, content: String) -> Self {
        Self { name: name.into(), content: Content::Public(content) }
    }

    /// Whether it must be kept from others.
    pub fn is_secret(&self) -> bool {
        matches!(self.content, Content::Secret(_))
    }
}

impl Content {
    /// The text, which may be a secret.
    pub fn expose(&self) -> &str {
        match self {
            Self::Public(text) => text,
            Self::Secret(text) => text.expose(),
        }
    }

    pub(crate) fn to_base64(&self) -> Secret {
        crate::text::to_base64(self.expose())
    }
}
