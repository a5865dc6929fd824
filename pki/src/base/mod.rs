//! What every other module uses: errors, limits on input, secrets, periods of time and text.

pub(crate) mod error;
pub mod limits;
pub(crate) mod period;
pub(crate) mod remedy;
pub(crate) mod secret;
pub mod text;
