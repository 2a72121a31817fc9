//! Tokens and keys, and keeping them out of everything that people read.

use std::fmt;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn exactly(text: String) -> Self {
        Self(text)
    }

    /// Takes a secret as people paste it: with spaces, quotes or a header's scheme around it.
    pub fn pasted(pasted: &str) -> Result<Self, String> {
        let bare = unquoted(pasted);
        let bare = match bare.split_once(' ') {
            Some((scheme, rest)) if ["bot", "bearer"].contains(&&*scheme.to_lowercase()) => rest,
            _ => bare,
        };
        let bare = unquoted(bare);
        if bare.is_empty() {
            Err("it is empty; paste the value, or leave the key out".into())
        } else if bare.bytes().all(|byte| byte.is_ascii_graphic()) {
            Ok(Self(bare.into()))
        } else {
            Err("it holds a space or an unusual character; copy it again".into())
        }
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn matches(&self, offered: &[u8]) -> bool {
        Sha256::digest(&self.0).as_slice().ct_eq(&Sha256::digest(offered)).into()
    }

    /// Servers quote what they were sent, so their words pass through here.
    pub fn hide_in(&self, text: &str) -> String {
        text.replace(&self.0, "[hidden]")
    }

    /// A second secret that every process with this one agrees on, and that does not reveal it.
    pub fn derive(&self, purpose: &str) -> Self {
        Self(BASE64_URL_SAFE_NO_PAD.encode(self.sign(purpose.as_bytes())))
    }

    /// HMAC-SHA256.
    pub fn sign(&self, message: &[u8]) -> [u8; 32] {
        let mac = Hmac::<Sha256>::new_from_slice(self.0.as_bytes());
        #[expect(clippy::expect_used, reason = "HMAC takes a key of any length")]
        let signature = mac.expect("any key").chain_update(message).finalize();
        signature.into_bytes().into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// Without the spaces around it, and without quotes if it has them at both ends.
pub fn unquoted(text: &str) -> &str {
    const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];
    let text = text.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\u{200b}".contains(c));
    text.strip_prefix(QUOTES).and_then(|text| text.strip_suffix(QUOTES)).map_or(text, unquoted)
}

/// 128 bits from the system, in hexadecimal.
pub fn random() -> Result<String, getrandom::Error> {
    Ok(format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?))
}

pub fn digest(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_surrounds_a_pasted_secret_is_dropped() {
        for pasted in ["abc", " abc\r\n", "\"abc\"", "“abc”", "Bot abc", "'Bearer abc' "] {
            assert_eq!(Secret::pasted(pasted).unwrap().expose(), "abc", "{pasted:?}");
        }
        assert_eq!(Secret::pasted("abc'").unwrap().expose(), "abc'");
    }

    #[test]
    fn a_broken_secret_is_refused_without_being_repeated() {
        assert!(!Secret::pasted("abc def").unwrap_err().contains("abc"));
    }
}
