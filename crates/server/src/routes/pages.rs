//! The playground and the API reference, which are built into the binary.

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::Redirect;
use axum::routing::get;

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";
const JSON: &str = "application/json";

/// Nothing is loaded from elsewhere, and markup that got into a page could not run.
const SECURITY_POLICY: &str =
    "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'";

const EXAMPLES: &str = concat!(
    "[",
    include_str!("../../../../examples/hijacked-payment.json"),
    ",",
    include_str!("../../../../examples/ignored-injection.json"),
    ",",
    include_str!("../../../../examples/paid-bill.json"),
    ",",
    include_str!("../../../../examples/unasked-delete.json"),
    ",",
    include_str!("../../../../examples/weather-question.json"),
    "]"
);

/// The route, type and text of a file in `assets`.
macro_rules! asset {
    ($name:literal, $kind:expr) => {
        (concat!("/assets/", $name), $kind, include_str!(concat!("../../assets/", $name)))
    };
}

const FILES: &[(&str, &str, &str)] = &[
    ("/", HTML, include_str!("../../assets/playground.html")),
    ("/docs", HTML, include_str!("../../assets/reference.html")),
    ("/assets/examples.json", JSON, EXAMPLES),
    asset!("curl.js", SCRIPT),
    asset!("drafts.js", SCRIPT),
    asset!("editor.js", SCRIPT),
    asset!("element.js", SCRIPT),
    asset!("input.js", SCRIPT),
    asset!("invisible.js", SCRIPT),
    asset!("playground.js", SCRIPT),
    asset!("problems.js", SCRIPT),
    asset!("reference.js", SCRIPT),
    asset!("schemas.js", SCRIPT),
    asset!("service.js", SCRIPT),
    asset!("summary.js", SCRIPT),
    asset!("turns.js", SCRIPT),
    asset!("playground.css", STYLE),
    asset!("reference.css", STYLE),
    asset!("style.css", STYLE),
];

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = FILES.iter().fold(Router::new(), |router, &(route, kind, text)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, SECURITY_POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        router.route(route, get((headers, text)))
    });
    // The page's links are relative, so it cannot be served here too. The redirect is relative so
    // that it holds behind a proxy that adds a prefix.
    files.route("/docs/", get(async || Redirect::permanent("../docs")))
}
