//! The secret that lets other users and machines in.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use std::fs::File;
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fmt, str};
use subtle::ConstantTimeEq;

const LENGTHS: RangeInclusive<usize> = 16..=1024;
const READABLE_BY_ALL: u32 = 0o004;

/// A secret that clients send in their `Authorization` header.
#[derive(Clone)]
pub struct Token(Box<[u8]>);

impl Token {
    /// A token of this text, without the white space around it.
    ///
    /// # Errors
    /// Unless it has 16 to 1,024 visible ASCII characters.
    pub fn new(text: impl AsRef<[u8]>) -> io::Result<Self> {
        let text = text.as_ref().trim_ascii();
        if LENGTHS.contains(&text.len()) && text.iter().all(u8::is_ascii_graphic) {
            return Ok(Self(text.into()));
        }
        let (least, most) = LENGTHS.into_inner();
        let message =
            format!("a token has {least} to {most} ASCII characters and no space; `openssl rand -hex 32` makes one");
        Err(io::Error::new(io::ErrorKind::InvalidInput, message))
    }

    /// The token in a file.
    ///
    /// # Errors
    /// As [`new`](Self::new), and if the file cannot be read, or can be by every user.
    pub fn read(path: impl AsRef<Path>) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.permissions().mode() & READABLE_BY_ALL != 0 {
            let message = "every user can read this token; make a new one in a file of mode 600 or 640";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let mut text = Vec::new();
        file.take(2 * *LENGTHS.end() as u64).read_to_end(&mut text)?;
        Self::new(text)
    }

    pub(super) fn is_in(&self, authorization: &HeaderValue) -> bool {
        secret_of(authorization).is_some_and(|secret| secret.ct_eq(&self.0).into())
    }
}

/// Browsers and `go tool pprof` cannot send a bearer token, but they can send a password.
fn secret_of(authorization: &HeaderValue) -> Option<Vec<u8>> {
    let (scheme, credentials) = authorization.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(credentials.trim().into()),
        "basic" => {
            let pair = BASE64_STANDARD.decode(credentials.trim()).ok()?;
            let (_user, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
            Some(password.into())
        }
        _ => None,
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
