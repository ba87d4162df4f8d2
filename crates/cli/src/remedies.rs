//! The libraries' errors name settings as Rust does. A user of the command line needs the flags.

const FLAGS: [(&str, &str); 23] = [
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

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_remedy_is_a_flag_of_some_command() {
        let tacit = crate::Command::command();
        let arguments = tacit.get_subcommands().flat_map(|command| command.get_arguments());
        let known: Vec<_> = arguments.filter_map(|argument| argument.get_long()).collect();
        let words = FLAGS.iter().flat_map(|(_, remedy)| remedy.split(' '));
        for flag in words.filter_map(|word| word.strip_prefix("--")) {
            assert!(known.contains(&flag), "--{flag}");
        }
    }
}
