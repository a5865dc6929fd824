//! The JSON and YAML readers and writers, and redaction. A redacted copy must be readable.

#![no_main]

use aks_pki::formats::redact::redact;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(copy) = redact(bytes, true) {
        redact(copy.text.as_bytes(), false).expect("the copy can be read");
    }
});
