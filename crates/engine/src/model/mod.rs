//! Finds a backbone's files in a folder or on a hub, and reads its config and tokenizer.

pub mod catalog;
mod hub;
mod judge;
pub mod weights;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tacit_backbone::{Checkpoint, LoraAdapter};
use tacit_readout::{Backbone, Bundle, Contract};
use tacit_trajectory::{Overflow, Renderer, Style};

use self::catalog::Location;
use self::hub::Snapshot;
use self::weights::WeightFiles;
use crate::error::LoadError;
use crate::settings::Settings;

/// Raw text uses no chat template, but a renderer cannot be built without one.
const PLACEHOLDER_TEMPLATE: &str =
    "{% for m in messages %}<{{ m.role }}>\n{{ m.content }}<end>\n{% endfor %}";

/// A backbone's files. Opening a model reads its config and tokenizer. Its weights are fetched
/// later, once it is known which layers are needed.
pub struct Model {
    backbone: Backbone,
    /// Where the adapter in `weights` came from.
    adapter: Option<Backbone>,
    weights: WeightFiles,
    renderer: Renderer,
}

impl Model {
    /// Opens a backbone by its built-in name, its folder, or its hub id with an optional
    /// `@revision`.
    pub fn open(name: &str) -> Result<Self, LoadError> {
        Self::open_with_style(name, Style::default())
    }

    /// Opens a backbone to render in `style`. For raw text, the backbone needs no chat template.
    pub fn open_with_style(name: &str, style: Style) -> Result<Self, LoadError> {
        match catalog::locate_model(name)? {
            Location::Folder(folder) => {
                let folder =
                    fs::canonicalize(folder).map_err(|error| unreadable(folder, &error))?;
                let backbone = Backbone { id: folder.display().to_string(), revision: None };
                Self::read(backbone, folder, None, style)
            }
            Location::Hub { id, revision } => {
                let snapshot = Snapshot::open(&id, revision.as_deref(), "config.json")?;
                // An unsupported config is refused before anything large is fetched.
                Checkpoint::open(&snapshot.folder)?;
                snapshot.fetch("tokenizer.json")?;
                let config = read_if_present(&snapshot.fetch("tokenizer_config.json")?)?;
                // Transformers prefers this file to the template in the config. Failing to fetch
                // it is an error only if the config has no template.
                let template = snapshot.fetch_if_present("chat_template.jinja");
                if !config.is_some_and(|config| config.contains("\"chat_template\"")) {
                    template?;
                }
                let backbone = Backbone { id, revision: Some(snapshot.revision.clone()) };
                Self::read(backbone, snapshot.folder.clone(), Some(snapshot), style)
            }
        }
    }

    /// The same backbone under a PEFT LoRA adapter. `name` is a folder, or a hub id with an
    /// optional `@revision`.
    pub fn with_adapter(mut self, name: &str) -> Result<Self, LoadError> {
        let path = Path::new(name);
        let (folder, origin) = if path.is_dir() {
            let folder = fs::canonicalize(path).map_err(|error| unreadable(path, &error))?;
            (folder.clone(), Backbone { id: folder.display().to_string(), revision: None })
        } else {
            let unknown =
                format!("adapter {name} is not a folder or a hub id; give one with `adapter`");
            let (id, revision) = hub::parse_id(name).ok_or(LoadError::NotFound(unknown))?;
            let snapshot = Snapshot::open(id, revision, LoraAdapter::CONFIG)?;
            snapshot.fetch(LoraAdapter::WEIGHTS)?;
            (snapshot.folder, Backbone { id: snapshot.id, revision: Some(snapshot.revision) })
        };
        self.weights.adapter = Some(LoraAdapter::open(&folder, &self.weights.config)?);
        Ok(Self { adapter: Some(origin), ..self })
    }

    /// The backbone that `bundle` was fitted on, or the copy of it that `name` points to.
    pub fn for_probe(bundle: &Bundle, name: Option<&str>) -> Result<Self, LoadError> {
        Self::for_probe_with_adapter(bundle, name, None)
    }

    /// As [`Self::for_probe`], where `adapter` may point to a copy of the bundle's adapter.
    pub(crate) fn for_probe_with_adapter(
        bundle: &Bundle,
        name: Option<&str>,
        adapter: Option<&str>,
    ) -> Result<Self, LoadError> {
        let contract = &bundle.description().contract;
        let style = Style::named(&contract.rendering).unwrap_or_default();
        let mut model =
            Self::open_with_style(name.unwrap_or(&contract.backbone.to_string()), style)?;
        match (adapter, &contract.adapter) {
            (Some(_), None) => {
                return Err(LoadError::probe(bundle.name(), "it was fitted with no adapter"));
            }
            (Some(copy), Some(_)) => model = model.with_adapter(copy)?,
            (None, Some(original)) => model = model.with_adapter(&original.to_string())?,
            (None, None) => {}
        }
        contract
            .check(&model.contract())
            .map_err(|error| LoadError::probe(bundle.name(), error))?;
        if model.renderer.style().siren_length.is_some() && bundle.depth() >= model.layers() {
            let problem = "it reads the last layer or a deeper one, where llm-siren's own loader \
                           applies the final norm in one mode and not in the other";
            return Err(LoadError::probe(bundle.name(), problem));
        }
        Ok(model)
    }

    /// The same backbone, rendering in `style`.
    pub fn with_style(self, style: Style) -> Self {
        Self { renderer: self.renderer.with_style(style), ..self }
    }

    fn read(
        backbone: Backbone,
        folder: PathBuf,
        snapshot: Option<Snapshot>,
        style: Style,
    ) -> Result<Self, LoadError> {
        let shape = Checkpoint::open(&folder)?.config().clone();
        let path = folder.join("tokenizer.json");
        let tokenizer = fs::read_to_string(&path).map_err(|error| unreadable(&path, &error))?;
        let config = read_if_present(&folder.join("tokenizer_config.json"))?;
        let template = read_if_present(&folder.join("chat_template.jinja"))?;
        let template = if style.is_raw { Some(PLACEHOLDER_TEMPLATE) } else { template.as_deref() };
        let renderer = Renderer::new(&tokenizer, config.as_deref(), template)?.with_style(style);
        let weights = WeightFiles { config: shape, folder, snapshot, adapter: None };
        Ok(Self { backbone, adapter: None, weights, renderer })
    }

    /// The number of decoder layers, which is also the deepest hidden state.
    pub fn layers(&self) -> usize {
        self.weights.config.layers
    }

    /// The length of a hidden state.
    pub fn width(&self) -> usize {
        self.weights.config.width
    }

    /// The renderer, which turns trajectories into this backbone's tokens.
    pub fn renderer(&self) -> &Renderer {
        &self.renderer
    }

    pub(crate) fn into_parts(self) -> (WeightFiles, Renderer) {
        (self.weights, self.renderer)
    }

    /// The model's contract, without the digests of the weights, which only loading them can give.
    pub fn contract(&self) -> Contract {
        let tokenizer = self.renderer.tokenizer_digest();
        let template = self.renderer.template_digest();
        let rendering = self.renderer.style().to_string();
        let mut contract =
            Contract::new(self.backbone.clone(), tokenizer.into(), template, rendering);
        contract.adapter.clone_from(&self.adapter);
        contract
    }

    /// Fetches what the hidden states down to `depth` depend on, for later use with no network.
    pub fn pull(&self, depth: usize) -> Result<(), LoadError> {
        self.weights.down_to(depth).map(drop)
    }

    /// `settings`, adjusted for an imported llm-siren head. Such a head has its own maximum length,
    /// and keeps the start and the end of a longer input.
    pub(crate) fn adjust_settings(&self, settings: &Settings) -> Settings {
        let mut settings = settings.clone();
        if let Some(length) = self.renderer.style().siren_length {
            settings.context =
                settings.context.or(NonZeroUsize::new(length.min(self.weights.config.context)));
            if settings.overflow == Overflow::Windows {
                settings.overflow = Overflow::HeadTail;
            }
        }
        settings
    }
}

fn read_if_present(path: &Path) -> Result<Option<String>, LoadError> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).map_err(|error| unreadable(path, &error)),
    }
}

fn unreadable(path: &Path, error: &io::Error) -> LoadError {
    LoadError::NotFound(format!("cannot read {}: {error}", path.display()))
}
