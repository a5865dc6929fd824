//! The type that holds every key, password and token.

use std::fmt;

use zeroize::{Zeroize, Zeroizing};

/// A value that is wiped on drop and masked in `Debug`. Search for `expose` to find every use of one.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret<T: Zeroize = String>(Zeroizing<T>);

/// Bytes that may hold a key, such as the content of any input file.
pub type SecretBytes = Secret<Vec<u8>>;

impl<T: Zeroize> Secret<T> {
    /// Takes over a value.
    pub fn new(value: T) -> Self {
        Self(Zeroizing::new(value))
    }

    /// The value itself.
    pub fn expose(&self) -> &T {
        &self.0
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self::new(text.to_owned())
    }
}

impl From<Secret> for SecretBytes {
    fn from(mut text: Secret) -> Self {
        Self::new(std::mem::take(&mut *text.0).into_bytes())
    }
}

impl<T: Zeroize> fmt::Debug for Secret<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_hides_the_value() {
        assert_eq!(format!("{:#?}", Secret::from("hunter2")), "Secret(..)");
    }
}
