//! Shows what the libraries report through `tracing`: warnings, notices and progress.

use std::fmt::Debug;

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use super::progress::Progress;
use super::terminal::{escape_controls, warning};

pub fn show_library_notices() {
    let ours = Targets::new().with_target("tacit", Level::INFO);
    let subscriber = tracing_subscriber::registry().with(Notices).with(ours);
    tracing::subscriber::set_global_default(subscriber).expect("it is set once");
}

struct Notices;

/// Kept in a span, so that the bar ends when the span does.
struct Bar(Box<dyn Fn(f64) + Send + Sync>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Notices {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        match *event.metadata().level() {
            Level::INFO => eprintln!("{}", escape_controls(&fields.text)),
            _ => warning(fields.text),
        }
    }

    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(Bar(Box::new(Progress::of_share(fields.text))));
        }
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        let mut fields = Fields::default();
        values.record(&mut fields);
        if let Some(span) = context.span(id)
            && let Some(Bar(show)) = span.extensions().get()
        {
            show(fields.share);
        }
    }
}

#[derive(Default)]
struct Fields {
    /// An event's message, or a span's task.
    text: String,
    share: f64,
}

impl Visit for Fields {
    fn record_f64(&mut self, _: &Field, share: f64) {
        self.share = share;
    }

    fn record_str(&mut self, _: &Field, text: &str) {
        self.text = text.into();
    }

    fn record_debug(&mut self, _: &Field, text: &dyn Debug) {
        self.text = format!("{text:?}");
    }
}
