//! A debuginfod client, which shares its cache and its variables with elfutils'.

use super::{cache_home, debug::has_id, identity::hex, write_whole};
use crate::elf::Elf;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, fs};

const DEFAULT_MAX_SIZE: u64 = 8 << 30;
const DEFAULT_TIMEOUT: u64 = 15;

#[derive(Debug)]
pub(super) struct Servers {
    /// Each with why it is no longer asked.
    urls: Vec<(String, OnceLock<String>)>,
    cache: PathBuf,
    agent: ureq::Agent,
    max_size: u64,
}

impl Servers {
    pub(super) fn from_env() -> Option<Self> {
        let urls = env::var("DEBUGINFOD_URLS").ok()?;
        let urls = urls.split_whitespace().filter(|url| !url.starts_with("ima:"));
        let urls: Vec<_> = urls.map(|url| (url.trim_end_matches('/').to_owned(), OnceLock::new())).collect();
        urls.first()?;
        let number = |name| env::var(name).ok()?.parse::<u64>().ok().filter(|&number| number > 0);
        let timeout = Duration::from_secs(number("DEBUGINFOD_TIMEOUT").unwrap_or(DEFAULT_TIMEOUT).min(86_400));
        #[allow(deprecated)]
        // The other provider is a far larger C build, for secrecy that public debug files do not need.
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let config = ureq::Agent::config_builder()
            .tls_config(ureq::tls::TlsConfig::builder().unversioned_rustls_crypto_provider(crypto).build())
            .user_agent(concat!("perfuse/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(timeout))
            .timeout_connect(Some(timeout))
            .timeout_recv_response(Some(timeout))
            .timeout_recv_body(Some(40 * timeout));
        let stated = env::var_os("DEBUGINFOD_CACHE_PATH").map(PathBuf::from);
        let Some(cache) = stated.or_else(|| Some(cache_home()?.join("debuginfod_client"))) else {
            let reason = "there is no cache folder of this user's; set DEBUGINFOD_CACHE_PATH";
            urls.iter().for_each(|(_, failure)| _ = failure.set(reason.into()));
            return Some(Self { urls, cache: "/dev/null".into(), agent: config.build().into(), max_size: 0 });
        };
        let max_size = number("DEBUGINFOD_MAXSIZE").unwrap_or(DEFAULT_MAX_SIZE);
        Some(Self { urls, cache, agent: config.build().into(), max_size })
    }

    /// `what` is `debuginfo` or `executable`.
    pub(super) fn fetch(&self, id: &[u8], what: &str) -> Option<Elf> {
        let path = self.cache.join(hex(id)).join(what);
        let cached = || Elf::open(&path).filter(|elf| has_id(elf, id));
        cached().or_else(|| {
            self.urls.iter().filter(|(_, failure)| failure.get().is_none()).find_map(|(server, failure)| {
                let reason = match self.save(&format!("{server}/buildid/{}/{what}", hex(id)), &path) {
                    Err(ureq::Error::StatusCode(404)) => return None,
                    Err(error) => error.to_string(),
                    Ok(()) => match cached() {
                        Some(elf) => return Some(elf),
                        None => {
                            _ = fs::remove_file(&path);
                            format!("what it sent for build id {} is another file", hex(id))
                        }
                    },
                };
                _ = failure.set(reason);
                None
            })
        })
    }

    fn save(&self, url: &str, path: &Path) -> Result<(), ureq::Error> {
        let mut body = self.agent.get(url).call()?.into_body().into_reader().take(self.max_size.saturating_add(1));
        Ok(write_whole(path, |file| {
            if io::copy(&mut body, file)? > self.max_size {
                return Err(io::Error::other(format!(
                    "a file is over {} bytes; raise DEBUGINFOD_MAXSIZE",
                    self.max_size
                )));
            }
            Ok(())
        })?)
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let failed = self.urls.iter().filter_map(|(url, failure)| Some((url, failure.get()?)));
        failed
            .map(|(url, why)| format!("gave up on the debuginfod server {url}, so names may be missing: {why}"))
            .collect()
    }
}
