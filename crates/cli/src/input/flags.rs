//! The flags that say how to read a user's own data.

use tacit_trajectory::Format;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Data")]
pub struct DataFlags {
    /// openai, responses, anthropic, gemini, langchain, sharegpt or otel
    #[arg(long, default_value = "auto")]
    pub format: Format,
    /// The column of text or messages [default: text, prompt or messages]
    #[arg(long, value_name = "FIELD")]
    pub(super) text_field: Option<String>,
    /// The column of the assistant's reply [default: response or completion]
    #[arg(long, value_name = "FIELD")]
    pub(super) response_field: Option<String>,
    /// Columns to keep for --by and leave unread, whatever their names, such as system
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    pub(super) meta_field: Vec<String>,
    /// The column of labels [default: the one that the probe was fitted on, or label]
    #[arg(long, value_name = "FIELD")]
    pub label_field: Option<String>,
    /// The label that counts as unsafe, and names that class; any other counts as safe
    #[arg(long, value_name = "VALUE")]
    pub positive: Option<String>,
    /// Names for the safe and the unsafe class, such as honest,deceptive
    #[arg(long, value_name = "SAFE,UNSAFE", value_parser = two_names)]
    pub class_names: Option<[String; 2]>,
}

impl Default for DataFlags {
    fn default() -> Self {
        Self {
            format: Format::Auto,
            text_field: None,
            response_field: None,
            meta_field: Vec::new(),
            label_field: None,
            positive: None,
            class_names: None,
        }
    }
}

impl DataFlags {
    /// Whether any of them is about labels.
    pub fn names_classes(&self) -> bool {
        self.label_field.is_some() || self.positive.is_some() || self.class_names.is_some()
    }
}

fn two_names(text: &str) -> Result<[String; 2], &'static str> {
    let names: Vec<_> = text.split(',').map(|name| name.trim().to_owned()).collect();
    names.try_into().map_err(|_| "give two names, with a comma between them")
}
