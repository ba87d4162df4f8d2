//! Who may call, and whose cache they use.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use subtle::{Choice, ConstantTimeEq};
use tacit_engine::Tenant;

/// Only digests are kept, so that no key can be logged.
#[derive(Clone, Debug, Default)]
pub struct Keys(Vec<Tenant>);

impl Keys {
    /// Adds the key on each line of `text` that is neither blank nor a `#` comment.
    ///
    /// Finding none is an error, or a lost secret would leave the service open.
    pub fn add_lines(&mut self, text: &str) -> Result<(), String> {
        let before = self.0.len();
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim))
        {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if !line.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(format!("line {number} must be one key, in ASCII without spaces"));
            }
            self.0.push(Tenant::named(line.as_bytes()));
        }
        if self.0.len() == before { Err("it holds no key".into()) } else { Ok(()) }
    }

    /// If so, anyone may call.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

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
            let matches = self.0.iter().map(|key| key.digest().ct_eq(offered.digest()));
            matches.fold(Choice::from(0), |any, this| any | this).into()
        };
        offered.map(|key| Tenant::named(key.trim_ascii())).find(is_known)
    }
}
