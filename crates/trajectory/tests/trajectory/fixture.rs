//! Renderers, each with the stock tokenizer beside it as a second opinion.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tacit_trajectory::{InputError, Json, Overflow, Prompt, Renderer, Trajectory, WindowPlan};
use tacit_trajectory::{Warning, WarningKind};
use tokenizers::Tokenizer;

pub static BACKBONES: LazyLock<[Backbone; 4]> =
    LazyLock::new(|| ["llama", "llama3", "qwen2", "qwen3"].map(Backbone::fixture));

/// Bare ChatML frames, which add the least to a prompt.
pub fn chatml() -> &'static Backbone {
    &BACKBONES[2]
}

pub fn model_file(model: &str, file: &str) -> Option<String> {
    let models = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/models");
    fs::read_to_string(models.join(model).join(file)).ok()
}

/// A renderer, and the `tokenizers` crate's own reading of the same tokenizer.
pub struct Backbone {
    pub name: String,
    pub renderer: Renderer,
    pub stock: Tokenizer,
}

impl Backbone {
    pub fn new(name: &str, tokenizer: &str, config: Option<&str>, template: Option<&str>) -> Self {
        let renderer = Renderer::new(tokenizer, config, template);
        Self {
            name: name.into(),
            renderer: renderer.unwrap_or_else(|error| panic!("{name}: {error}")),
            stock: Tokenizer::from_bytes(tokenizer).unwrap(),
        }
    }

    fn fixture(model: &str) -> Self {
        let [tokenizer, config, template] =
            ["tokenizer.json", "tokenizer_config.json", "chat_template.jinja"]
                .map(|file| model_file(model, file));
        Self::new(model, &tokenizer.unwrap(), config.as_deref(), template.as_deref())
    }

    pub fn render(&self, request: impl ToString) -> Prompt {
        self.renderer.render(&read(request).unwrap()).unwrap()
    }

    /// A plan that is read at every step.
    pub fn plan(
        &self,
        request: &Value,
        context: usize,
        overflow: Overflow,
    ) -> Result<WindowPlan, InputError> {
        WindowPlan::new(&self.renderer, &read(request).unwrap(), context, overflow, true)
    }

    /// What the backbone reads, which `Prompt::text` only claims to be.
    pub fn decode(&self, ids: &[u32]) -> String {
        self.stock.decode(ids, false).unwrap()
    }

    /// Those of `ids` that are added tokens, flagged special or not.
    pub fn controls(&self, ids: &[u32]) -> Vec<u32> {
        let added = self.stock.get_added_vocabulary().get_added_tokens_decoder();
        ids.iter().copied().filter(|id| added.contains_key(id)).collect()
    }
}

/// Reads a request, given as JSON text or as a `json!` value.
pub fn read(request: impl ToString) -> Result<Trajectory, InputError> {
    Trajectory::from_json(&Json::parse(request.to_string().as_bytes())?)
}

pub fn kinds(warnings: &[Warning]) -> Vec<WarningKind> {
    warnings.iter().map(|warning| warning.kind).collect()
}

pub fn says(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

pub fn call(id: &str, name: &str, arguments: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

pub fn calls(calls: &[Value]) -> Value {
    json!({"role": "assistant", "content": null, "tool_calls": calls})
}

pub fn result(id: &str, content: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": content})
}
