//! API keys, which say who may call and whose cache a request uses.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use subtle::{Choice, ConstantTimeEq};
use tacit_engine::Tenant;

/// The API keys that a service accepts. Only their digests are kept, so that no key can be logged.
#[derive(Clone, Debug, Default)]
pub struct Keys(Vec<Key>);

#[derive(Clone, Debug)]
struct Key {
    tenant: Tenant,
    /// What the log and the metrics call this key.
    name: String,
}

/// The sender of an authorised request.
#[derive(Clone, Copy)]
pub struct Caller {
    pub tenant: Tenant,
    /// How many keys share the service, which sets the caller's fair share.
    pub key_count: usize,
}

impl Keys {
    /// Adds the key on each line of `text` that is neither blank nor a `#` comment. A key is
    /// named by a line such as `# name: billing` before it, or else by its place, as in `key-2`.
    ///
    /// Finding none is an error, or a lost secret would leave the service open.
    pub fn add_lines(&mut self, text: &str) -> Result<(), String> {
        let before = self.0.len();
        let mut name = "";
        for (number, key) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
            if key.is_empty() || key.starts_with('#') {
                name = key.strip_prefix("# name:").unwrap_or(name);
                continue;
            }
            if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(format!("line {number} must be one key, in ASCII without spaces"));
            }
            let name = match std::mem::take(&mut name).trim() {
                "" => format!("key-{}", self.0.len() + 1),
                name => name.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_"),
            };
            self.0.push(Key { tenant: Tenant::named(key.as_bytes()), name });
        }
        if self.0.len() == before { Err("it holds no key".into()) } else { Ok(()) }
    }

    /// Whether there is no key, in which case anyone may call.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    /// The name of the key that a request has, if it has one of these.
    pub(crate) fn name(&self, headers: &HeaderMap) -> Option<String> {
        let tenant = self.tenant(headers)?;
        self.0.iter().find(|key| key.tenant == tenant).map(|key| key.name.clone())
    }

    /// The tenant of a request's key, or `None` if it has no valid key. Comparison takes constant
    /// time.
    pub(crate) fn tenant(&self, headers: &HeaderMap) -> Option<Tenant> {
        if self.is_empty() {
            return Some(Tenant::default());
        }
        let bearer = headers.get(AUTHORIZATION).and_then(|value| {
            let (scheme, key) = value.as_bytes().split_at_checked("Bearer ".len())?;
            scheme.eq_ignore_ascii_case(b"Bearer ").then_some(key)
        });
        let offered =
            bearer.into_iter().chain(headers.get("x-api-key").map(|value| value.as_bytes()));
        let is_known = |offered: &Tenant| {
            let matches = self.0.iter().map(|key| key.tenant.digest().ct_eq(offered.digest()));
            matches.fold(Choice::from(0), |any, this| any | this).into()
        };
        offered.map(|key| Tenant::named(key.trim_ascii())).find(is_known)
    }
}
