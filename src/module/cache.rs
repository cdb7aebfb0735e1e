//! Keeps what the toolkit made, by a digest of all that went into it.

use std::env;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::MAX_MODULE_BYTES;
use crate::files::{self, InputError};

/// Raised whenever listings gain something.
const REVISION: u8 = 3;

/// What `make` gave when it was last called with this `key`, if that is still fresh.
pub fn cached(
    key: &[&[u8]],
    is_fresh: impl Fn(&str) -> bool,
    make: impl FnOnce() -> Result<String, InputError>,
) -> Result<String, InputError> {
    let folder = env::var_os("WARPLOOM_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("warploom")));
    let Some(folder) = folder else { return make() };
    let start = Sha256::new_with_prefix(env!("CARGO_PKG_VERSION")).chain_update([REVISION]);
    let digest = key.iter().fold(start, |digest, part| digest.chain_update(Sha256::digest(part))).finalize();
    let path = folder.join("listings").join(hex::encode(digest));
    if let Some(listing) = files::read_text(&path, MAX_MODULE_BYTES).ok().filter(|listing| is_fresh(listing)) {
        return Ok(listing);
    }
    let listing = make()?;
    // A cache that cannot be written only costs time.
    files::write(&path, &listing).ok();
    Ok(listing)
}
