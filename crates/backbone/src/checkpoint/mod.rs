//! Reads a model folder as transformers writes it: the config, the tensors and any LoRA adapter.

mod config;
mod family;
mod folder;
mod header;
mod lm_head;
mod lora;
mod reader;
mod rope;

pub use self::config::Config;
pub use self::folder::Checkpoint;
pub use self::header::SafetensorsHeader;
pub use self::lora::LoraAdapter;
pub(crate) use self::reader::WeightReader;
pub(crate) use self::rope::Rotation;
