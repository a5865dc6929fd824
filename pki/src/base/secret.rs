//! The type that holds every key, password and token.

use std::fmt;

use zeroize::optimization_barrier;

/// A value that is wiped on drop and masked in `Debug`. Search for `expose` to find every use of one.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret<T: Wipe = String>(T);

/// Bytes that may hold a key, such as the content of any input file.
pub type SecretBytes = Secret<Vec<u8>>;

impl<T: Wipe> Secret<T> {
    /// Takes over a value.
    pub fn new(value: T) -> Self {
        Self(value)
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
        Self::new(std::mem::take(&mut text.0).into_bytes())
    }
}

impl<T: Wipe> fmt::Debug for Secret<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl<T: Wipe> Drop for Secret<T> {
    fn drop(&mut self) {
        self.0.wipe();
    }
}

/// What a [`Secret`] can hold.
pub trait Wipe {
    /// Overwrites all the memory that it owns.
    fn wipe(&mut self);
}

impl Wipe for Vec<u8> {
    /// `Zeroize` writes each byte on its own, and twice, which took up to a quarter of the time for a large file.
    fn wipe(&mut self) {
        self.clear();
        self.resize(self.capacity(), 0);
        optimization_barrier(self.as_slice());
    }
}

impl Wipe for String {
    fn wipe(&mut self) {
        std::mem::take(self).into_bytes().wipe();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wiping_reaches_what_was_cut_off() {
        let mut bytes = b"hunter2".to_vec();
        bytes.truncate(2);
        bytes.wipe();
        assert_eq!(bytes, [0; 7]);
    }

    #[test]
    fn debug_hides_the_value() {
        assert_eq!(format!("{:#?}", Secret::from("hunter2")), "Secret(..)");
    }
}
