//! Generating keys, on every core.

use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use openssl::ec::{EcGroup, EcKey};
use openssl::nid::Nid;
use openssl::pkey::PKey;
use openssl::rsa::Rsa;

use super::{KeyKind, PrivateKey};
use crate::{Error, Result};

/// Told how many keys are ready, and how many are needed.
pub type Progress<'a> = &'a dyn Fn(usize, usize);

/// A kind of key that can be generated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeyType {
    /// RSA-4096, aks-engine's choice.
    #[default]
    Rsa4096,
    /// RSA-3072.
    Rsa3072,
    /// RSA-2048.
    Rsa2048,
    /// ECDSA on P-256.
    P256,
    /// ECDSA on P-384.
    P384,
}

impl KeyType {
    const ALL: [Self; 5] = [Self::Rsa4096, Self::Rsa3072, Self::Rsa2048, Self::P256, Self::P384];

    /// The kind of key that results.
    pub fn kind(self) -> KeyKind {
        match self {
            Self::Rsa4096 => KeyKind::Rsa(4096),
            Self::Rsa3072 => KeyKind::Rsa(3072),
            Self::Rsa2048 => KeyKind::Rsa(2048),
            Self::P256 => KeyKind::P256,
            Self::P384 => KeyKind::P384,
        }
    }

    /// The type that generates keys like an existing one.
    pub(crate) fn like(kind: KeyKind) -> Option<Self> {
        Self::ALL.into_iter().find(|key_type| key_type.kind() == kind)
    }

    fn generate(self) -> Result<PrivateKey> {
        let on_curve = |curve| PKey::from_ec_key(EcKey::generate(&*EcGroup::from_curve_name(curve)?)?);
        let key = match self.kind() {
            KeyKind::Rsa(bits) => Rsa::generate(bits as u32).and_then(PKey::from_rsa),
            KeyKind::P256 => on_curve(Nid::X9_62_PRIME256V1),
            _ => on_curve(Nid::SECP384R1),
        };
        PrivateKey::generated(key.map_err(Error::crypto)?)
    }
}

/// Reads `rsa4096`, `p256` and so on, in any case, with or without a dash.
impl FromStr for KeyType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let plain = |name: &str| name.trim().replace('-', "").to_ascii_lowercase();
        Self::ALL
            .into_iter()
            .find(|key_type| plain(&key_type.kind().to_string()) == plain(text))
            .ok_or_else(|| Error::new("expected rsa4096, rsa3072, rsa2048, p256 or p384"))
    }
}

/// One new key for each entry of `types`, in that order.
pub(crate) fn generate_keys(types: &[KeyType], progress: Progress<'_>) -> Result<Vec<PrivateKey>> {
    let mut keys: Vec<Option<PrivateKey>> = vec![None; types.len()];
    let mut ready = 0;
    for key_type in KeyType::ALL {
        let slots: Vec<usize> = (0..types.len()).filter(|slot| types[*slot] == key_type).collect();
        let racers =
            (!slots.is_empty() && matches!(key_type.kind(), KeyKind::Rsa(_))).then(|| race(key_type, slots.len()));
        for slot in slots {
            progress(ready, types.len());
            keys[slot] = Some(match &racers {
                Some(racers) => racers.recv().map_err(Error::crypto)??,
                None => key_type.generate()?,
            });
            ready += 1;
        }
    }
    progress(ready, types.len());
    Ok(keys.into_iter().flatten().collect())
}

/// The search for primes takes a random time, so every core keeps generating until enough keys exist. The threads are
/// not joined: one that loses the race finishes its key in the background and drops it.
fn race(key_type: KeyType, wanted: usize) -> mpsc::Receiver<Result<PrivateKey>> {
    const MOST_RACERS_A_KEY: usize = 4;
    let (sender, receiver) = mpsc::channel();
    let made = Arc::new(AtomicUsize::new(0));
    let cores = thread::available_parallelism().map_or(1, usize::from);
    for _ in 0..cores.min(wanted * MOST_RACERS_A_KEY) {
        let (sender, made) = (sender.clone(), Arc::clone(&made));
        thread::spawn(move || {
            while made.load(Ordering::Relaxed) < wanted && sender.send(key_type.generate()).is_ok() {
                made.fetch_add(1, Ordering::Relaxed);
            }
        });
    }
    receiver
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_slot_gets_a_key_of_its_own() {
        let types = [KeyType::P384, KeyType::Rsa2048, KeyType::P256, KeyType::Rsa2048, KeyType::Rsa2048];
        let keys = generate_keys(&types, &|_, _| {}).unwrap();
        assert_eq!(keys.iter().map(|key| key.public_key().kind()).collect::<Vec<_>>(), types.map(KeyType::kind));
        assert!(keys[1] != keys[3] && keys[3] != keys[4] && keys[1] != keys[4]);
    }
}
