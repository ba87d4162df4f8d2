//! A span for each request, under the caller's `traceparent`.

use std::collections::HashMap;

use axum::http::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, Tracer, TracerProvider};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracerProvider, Span};

/// By default spans are sent nowhere, and only give the log its trace ids.
pub struct Traces(SdkTracerProvider);

impl Traces {
    /// Exports over OTLP/HTTP to a collector's base URL. Call it outside any async runtime.
    pub fn exported_to(endpoint: &str) -> Result<Self, String> {
        if !endpoint.starts_with("http://") && !endpoint.starts_with("https://") {
            return Err("it must start with http:// or https://".into());
        }
        let endpoint = format!("{}/v1/traces", endpoint.trim_end_matches('/'));
        let exporter = SpanExporter::builder().with_http().with_endpoint(endpoint).build();
        let name = std::env::var("OTEL_SERVICE_NAME").unwrap_or("tacit".into());
        let provider = SdkTracerProvider::builder()
            .with_resource(Resource::builder().with_service_name(name).build())
            .with_batch_exporter(exporter.map_err(|error| error.to_string())?);
        Ok(Self(provider.build()))
    }

    pub(crate) fn start(&self, name: String, headers: &HeaderMap) -> Span {
        let header =
            |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
        let carried: HashMap<_, _> =
            ["traceparent", "tracestate"].into_iter().filter_map(header).collect();
        let (tracer, parent) =
            (self.0.tracer("tacit"), TraceContextPropagator::new().extract(&carried));
        tracer.span_builder(name).with_kind(SpanKind::Server).start_with_context(&tracer, &parent)
    }

    pub(crate) fn flush(&self) {
        // A collector that is away must not hold up the exit.
        _ = self.0.force_flush();
    }
}

impl Default for Traces {
    fn default() -> Self {
        Self(SdkTracerProvider::builder().build())
    }
}
