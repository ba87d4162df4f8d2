//! Rewords the libraries' errors, which name settings as Rust does, to name the flags.

pub const FLAGS: [(&str, &str); 23] = [
    ("`adapter`", "--adapter"),
    ("`cache_bytes`", "--cache-mb"),
    ("`check_device`", "`tacit check`"),
    ("`context`", "--context"),
    ("`Device::Cpu`", "--device cpu"),
    ("`dtype`", "--dtype"),
    ("`Extraction::of_views`", "--views"),
    ("`Extraction::without_steps`", "--no-steps"),
    ("`held_out`", "--held-out"),
    ("`Kernels::Fused`", "--kernels fused"),
    ("`Kernels::Plain`", "--kernels plain"),
    ("`layers`", "--layers"),
    ("`max_messages`", "--max-messages"),
    ("`max_tokens`", "--max-tokens"),
    ("`max_tools`", "--max-tools"),
    ("`model`", "--model"),
    ("`overflow`", "--overflow"),
    ("`Overflow::HeadTail`", "--overflow head_tail"),
    ("`Overflow::Windows`", "--overflow windows"),
    ("`packed_weights`", "--packed-weights"),
    ("`packed_weights: None`", "--no-packed-weights"),
    ("`pooling`", "--pooling"),
    ("`Style`", "--tools and --question"),
];

/// `message`, with each setting that it names replaced by its flag.
pub fn with_flags(message: &str) -> String {
    FLAGS.iter().fold(message.into(), |message, (setting, flag)| message.replace(setting, flag))
}
