//! A debuginfod client, which shares its cache and its variables with elfutils'.

use super::identity::{has_id, hex};
use crate::elf::Elf;
use crate::files::{cache_home, write_whole};
use perfuse_records::doubt::{Doubt, Kind};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, fmt, fs};
use ureq::http::{HeaderMap, HeaderName, HeaderValue};
use ureq::tls::{Certificate, TlsConfig};

const DEFAULT_MAX_SIZE: u64 = 8 << 30;
const DEFAULT_TIMEOUT: i64 = 90;
const DEFAULT_RETRIES: i64 = 2;
/// Unless `DEBUGINFOD_MAXTIME` says otherwise, a download may take this many times as long as an answer.
const DOWNLOAD_TIMEOUTS: u32 = 40;

pub(super) struct Servers {
    servers: Vec<Server>,
    cache: Option<PathBuf>,
    /// Made for the first request, as it reads the system's certificates.
    agent: OnceLock<ureq::Agent>,
    headers: HeaderMap,
    max_size: u64,
    retries: i64,
}

struct Server {
    url: String,
    /// Why it is not asked any more.
    failure: OnceLock<String>,
}

enum Failure {
    /// Another try may succeed.
    Transient(ureq::Error),
    Lasting(String),
}

fn number(variable: &str) -> Option<i64> {
    env::var(variable).ok()?.trim().parse().ok()
}

/// No time, or less, stands for no limit.
fn limit(seconds: i64) -> Option<Duration> {
    (seconds > 0).then(|| Duration::from_secs(seconds.min(1 << 24).unsigned_abs()))
}

impl Servers {
    pub(super) fn from_env() -> Option<Self> {
        let mut servers = parse_urls(&env::var("DEBUGINFOD_URLS").ok()?);
        servers.first()?;
        let headers = headers_from_env().unwrap_or_else(|reason| {
            for server in &mut servers {
                server.failure = reason.clone().into();
            }
            HeaderMap::new()
        });
        let stated_cache = env::var_os("DEBUGINFOD_CACHE_PATH").map(PathBuf::from);
        Some(Self {
            servers,
            cache: stated_cache.or_else(|| Some(cache_home()?.join("debuginfod_client"))),
            agent: OnceLock::new(),
            headers,
            max_size: number("DEBUGINFOD_MAXSIZE").filter(|&size| size > 0).map_or(DEFAULT_MAX_SIZE, i64::unsigned_abs),
            retries: number("DEBUGINFOD_RETRY_LIMIT").unwrap_or(DEFAULT_RETRIES),
        })
    }

    /// `what` is `debuginfo` or `executable`.
    pub(super) fn fetch(&self, id: &[u8], what: &str) -> Option<Elf> {
        let cached = self.cache_path(id, what).and_then(|path| Elf::open(&path)).filter(|elf| has_id(elf, id));
        cached.or_else(|| {
            let mut working = self.servers.iter().filter(|server| server.failure.get().is_none());
            working.find_map(|server| self.fetch_with_retries(server, id, what))
        })
    }

    fn cache_path(&self, id: &[u8], what: &str) -> Option<PathBuf> {
        Some(self.cache.as_ref()?.join(hex(id)).join(what))
    }

    fn fetch_with_retries(&self, server: &Server, id: &[u8], what: &str) -> Option<Elf> {
        let mut retries_left = self.retries;
        let reason = loop {
            match self.fetch_once(server, id, what) {
                Ok(found) => return found,
                Err(Failure::Transient(_)) if retries_left > 0 => retries_left -= 1,
                Err(Failure::Transient(error)) => break error.to_string(),
                Err(Failure::Lasting(reason)) => break reason,
            }
        };
        server.failure.get_or_init(|| reason);
        None
    }

    /// `None` if the server does not have the file.
    fn fetch_once(&self, server: &Server, id: &[u8], what: &str) -> Result<Option<Elf>, Failure> {
        let url = format!("{}/buildid/{}/{what}", server.url, hex(id));
        if let Some(path) = url.strip_prefix("file://") {
            return Ok(Elf::open(path.as_ref()).filter(|elf| has_id(elf, id)));
        }
        let no_cache = || Failure::Lasting("there is no cache folder of this user's; set DEBUGINFOD_CACHE_PATH".into());
        let path = self.cache_path(id, what).ok_or_else(no_cache)?;
        match self.save(&url, &path) {
            Ok(()) => {}
            Err(ureq::Error::StatusCode(404)) => return Ok(None),
            Err(ureq::Error::Io(error)) if error.kind() == io::ErrorKind::FileTooLarge => {
                return Err(Failure::Lasting(format!(
                    "a file is over {} bytes; raise DEBUGINFOD_MAXSIZE",
                    self.max_size
                )));
            }
            Err(error) => return Err(Failure::Transient(error)),
        }
        let elf = Elf::open(&path).filter(|elf| has_id(elf, id));
        if elf.is_none() {
            _ = fs::remove_file(&path);
            return Err(Failure::Lasting(format!("what it sent for build id {} is another file", hex(id))));
        }
        Ok(elf)
    }

    fn save(&self, url: &str, path: &Path) -> Result<(), ureq::Error> {
        let request = self.agent.get_or_init(agent_from_env).get(url);
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let mut body = request.call()?.into_body().into_reader().take(self.max_size.saturating_add(1));
        let copy = |file: &mut fs::File| match io::copy(&mut body, file)? {
            size if size > self.max_size => Err(io::ErrorKind::FileTooLarge.into()),
            _ => Ok(()),
        };
        Ok(write_whole(path, copy)?)
    }

    pub(super) fn doubts(&self) -> Vec<Doubt> {
        let doubt = |server: &Server| {
            let detail = format!("{}: {}", server.public_url(), server.failure.get()?);
            Some(Doubt::new(Kind::DEBUGINFOD_FAILED).detail(detail))
        };
        self.servers.iter().filter_map(doubt).collect()
    }
}

impl Server {
    /// Without a user's name and password, as doubts go into files that are shared.
    fn public_url(&self) -> String {
        match (self.url.split_once("://"), self.url.rsplit_once('@')) {
            (Some((scheme, _)), Some((_, host))) if scheme != "file" => format!("{scheme}://{host}"),
            _ => self.url.clone(),
        }
    }
}

/// URLs and headers may hold secrets.
impl fmt::Debug for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.servers.iter().map(Server::public_url)).finish()
    }
}

/// A word such as `ima:enforcing` sets the policy for the servers after it.
fn parse_urls(list: &str) -> Vec<Server> {
    let mut servers = Vec::new();
    let mut needs_signatures = false;
    for word in list.split_whitespace() {
        if let Some(policy) = word.strip_prefix("ima:") {
            needs_signatures = policy == "enforcing";
            continue;
        }
        let scheme = if word.contains("://") { "" } else { "http://" };
        let mut server = Server { url: format!("{scheme}{}", word.trim_end_matches('/')), failure: OnceLock::new() };
        if needs_signatures {
            server.failure = String::from("ima:enforcing asks for signatures, which perfuse does not check").into();
        }
        servers.push(server);
    }
    servers
}

/// The file has a header on each line. Other lines are skipped, as elfutils skips them.
fn headers_from_env() -> Result<HeaderMap, String> {
    let Some(path) = env::var_os("DEBUGINFOD_HEADERS_FILE").filter(|path| !path.is_empty()) else {
        return Ok(HeaderMap::new());
    };
    let text = fs::read_to_string(path).map_err(|error| format!("cannot read DEBUGINFOD_HEADERS_FILE: {error}"))?;
    let header = |line: &str| {
        let (name, value) = line.split_once(':')?;
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value.trim()).ok()?))
    };
    Ok(text.lines().filter_map(header).collect())
}

fn agent_from_env() -> ureq::Agent {
    // The other provider is a far larger C build, for secrecy that public debug files do not need.
    #[allow(deprecated)]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let system = rustls_native_certs::load_native_certs().certs;
    let roots = system.iter().map(|root| Certificate::from_der(root).to_owned());
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(crypto).root_certs(roots.into());
    let answer = limit(number("DEBUGINFOD_TIMEOUT").unwrap_or(DEFAULT_TIMEOUT));
    let download = number("DEBUGINFOD_MAXTIME").map_or(answer.map(|answer| answer * DOWNLOAD_TIMEOUTS), limit);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("perfuse/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(answer)
        .timeout_connect(answer)
        .timeout_recv_response(answer)
        .timeout_recv_body(download);
    config.build().into()
}
