//! An OpenTelemetry span for each request, under the caller's `traceparent`.

use std::collections::HashMap;
use std::env;

use axum::http::{HeaderMap, Method};
use opentelemetry::KeyValue;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, Tracer, TracerProvider};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracerProvider, Span};

/// Any other method is text that the caller chose, and is kept out of spans.
const METHODS: [&str; 7] = ["GET", "POST", "HEAD", "OPTIONS", "PUT", "PATCH", "DELETE"];

/// Where spans are exported. By default they are sent nowhere, and only give the log its trace ids.
pub struct Traces(SdkTracerProvider);

impl Traces {
    /// Exports over OTLP/HTTP to a collector's base URL. Call it outside any async runtime.
    pub fn exported_to(endpoint: &str) -> Result<Self, String> {
        Self::sent_to(format!("{}/v1/traces", endpoint.trim_end_matches('/')))
    }

    /// Exports as OpenTelemetry's standard variables say. A `collector`'s base URL takes the place
    /// of their endpoints. Call it outside any async runtime.
    pub fn from_environment(collector: Option<&str>) -> Result<Self, String> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let is = |name, word| variable(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
        if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
            return Ok(Self::default());
        }
        let traces_url = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
        match (collector, traces_url, variable("OTEL_EXPORTER_OTLP_ENDPOINT")) {
            (Some(base), ..) => Self::exported_to(base),
            (None, Some(url), _) => Self::sent_to(url),
            (None, None, Some(base)) => Self::exported_to(&base),
            (None, None, None) => Ok(Self::default()),
        }
    }

    fn sent_to(url: String) -> Result<Self, String> {
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err("it must start with http:// or https://".into());
        }
        let exporter = SpanExporter::builder().with_http().with_endpoint(url).build();
        let mut resource = Resource::builder();
        let name = Resource::builder().build().get(&"service.name".into());
        if name.is_none_or(|name| name.as_str().starts_with("unknown_service")) {
            resource = resource.with_service_name("tacit");
        }
        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter.map_err(|error| error.to_string())?);
        Ok(Self(provider.build()))
    }

    /// Starts a span that follows OpenTelemetry's semantic conventions for HTTP servers.
    pub(crate) fn start(&self, method: &Method, route: Option<&str>, headers: &HeaderMap) -> Span {
        let header =
            |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
        let carried: HashMap<_, _> =
            ["traceparent", "tracestate"].into_iter().filter_map(header).collect();
        let parent = TraceContextPropagator::new().extract(&carried);
        let method = METHODS.into_iter().find(|known| method == known);
        let name = format!("{} {}", method.unwrap_or("HTTP"), route.unwrap_or_default());
        let mut attributes = vec![
            KeyValue::new("http.request.method", method.unwrap_or("_OTHER")),
            KeyValue::new("url.scheme", "http"),
        ];
        for key in ["http.route", "url.path"] {
            attributes.extend(route.map(|route| KeyValue::new(key, route.to_owned())));
        }
        let tracer = self.0.tracer("tacit");
        let span = tracer.span_builder(name.trim_end().to_owned()).with_kind(SpanKind::Server);
        span.with_attributes(attributes).start_with_context(&tracer, &parent)
    }

    pub(crate) fn flush(&self) {
        // An unreachable collector is no reason to fail the exit.
        _ = self.0.force_flush();
    }
}

impl Default for Traces {
    fn default() -> Self {
        Self(SdkTracerProvider::builder().build())
    }
}
