//! The flags that bound the size, number and time of a service's requests.

use clap::builder::RangedU64ValueParser;
use tacit_engine::Settings;
use tacit_server::Limits;

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitFlags {
    /// The largest request body
    #[arg(long, env = "TACIT_MAX_BODY_BYTES", value_name = "BYTES", value_parser = positive(), default_value_t = Limits::default().max_body_bytes)]
    max_body_bytes: usize,
    /// The most values in a body, counted as its commas and opening brackets
    #[arg(long, env = "TACIT_MAX_JSON_VALUES", value_name = "N", value_parser = positive(), default_value_t = Limits::default().max_json_values)]
    max_json_values: usize,
    /// The most trajectories in one batch request
    #[arg(long, env = "TACIT_MAX_BATCH", value_name = "N", value_parser = positive(), default_value_t = Limits::default().max_batch)]
    max_batch: usize,
    /// The most messages, and so steps, in a trajectory
    #[arg(long, env = "TACIT_MAX_MESSAGES", value_name = "N", value_parser = positive(), default_value_t = 10_000)]
    max_messages: usize,
    /// The most tools in a trajectory
    #[arg(long, env = "TACIT_MAX_TOOLS", value_name = "N", value_parser = positive(), default_value_t = 2_000)]
    max_tools: usize,
    /// The most tokens in a trajectory
    #[arg(long, env = "TACIT_MAX_TOKENS", value_name = "N", value_parser = positive(), default_value_t = 262_144)]
    max_tokens: usize,
    /// The most scoring requests at once; more get a 429
    #[arg(long, env = "TACIT_MAX_IN_FLIGHT", value_name = "N", value_parser = positive(), default_value_t = Limits::default().max_in_flight)]
    max_in_flight: usize,
    /// The most tokens queued or running; more get a 429
    #[arg(long, env = "TACIT_MAX_QUEUED_TOKENS", value_name = "N", value_parser = positive(), default_value_t = Limits::default().max_queued_tokens)]
    max_queued_tokens: usize,
    /// The longest that a request may take; then it gets a 504
    #[arg(long, env = "TACIT_DEADLINE_MS", value_name = "MS", value_parser = milliseconds(), default_value_t = Limits::default().deadline_ms)]
    deadline_ms: u64,
    /// The longest that a client may take to send its headers, or its body
    #[arg(long, env = "TACIT_READ_TIMEOUT_MS", value_name = "MS", value_parser = milliseconds(), default_value_t = Limits::default().read_timeout_ms)]
    read_timeout_ms: u64,
}

fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

fn milliseconds() -> RangedU64ValueParser {
    RangedU64ValueParser::new().range(1..=86_400_000)
}

impl LimitFlags {
    pub fn apply(&self, limits: &mut Limits, settings: &mut Settings) {
        limits.max_body_bytes = self.max_body_bytes;
        limits.max_json_values = self.max_json_values;
        limits.max_batch = self.max_batch;
        limits.max_in_flight = self.max_in_flight;
        limits.max_queued_tokens = self.max_queued_tokens;
        limits.deadline_ms = self.deadline_ms;
        limits.read_timeout_ms = self.read_timeout_ms;
        settings.max_messages = Some(self.max_messages);
        settings.max_tools = Some(self.max_tools);
        settings.max_tokens = Some(self.max_tokens);
    }
}
