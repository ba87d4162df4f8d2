"""Writes a checkpoint as a GGUF file for llama.cpp."""

from pathlib import Path

import gguf
import torch

from tacit_scripts.benchmark.checkpoint import Checkpoint
from tacit_scripts.report import progress
from tacit_scripts.work import atomic_write

ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}
FILE_TYPES = {"F32": gguf.LlamaFileType.ALL_F32, "Q8_0": gguf.LlamaFileType.MOSTLY_Q8_0}


def export(model: Checkpoint, work: Path, depth: int, weight_type: str) -> Path:
    """Writes the first `depth` layers. There is no tokenizer, as llama.cpp is given token ids."""
    path = work / f"{model.label}-{depth}-layers-{weight_type.lower()}.gguf"
    if not path.exists():
        progress(f"writing {path.name}")
        with atomic_write(path) as draft:
            writer = gguf.GGUFWriter(draft, model.config["model_type"])
            writer.add_file_type(FILE_TYPES[weight_type])
            add_sizes(writer, model, depth)
            add_weights(writer, model, depth, weight_type)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
            writer.close()
    return path


def add_sizes(writer: gguf.GGUFWriter, model: Checkpoint, depth: int) -> None:
    config = model.config
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_block_count(depth)
    writer.add_context_length(model.context)
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(model.head_width)
    writer.add_rope_freq_base(config["rope_theta"])


def add_weights(writer: gguf.GGUFWriter, model: Checkpoint, depth: int, weight_type: str) -> None:
    names = gguf.get_tensor_name_map(ARCHITECTURES[model.config["model_type"]], depth)
    for name, weight in model.weights().items():
        # Layers past `depth` have no name.
        if gguf_name := names.get_name(name, try_suffixes=[".weight"]):
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                weight = interleave_rotary_pairs(weight, model.head_width)
            # llama.cpp's own converter leaves the norms in f32 too.
            kind = gguf.GGMLQuantizationType[weight_type if weight.dim() == 2 else "F32"]
            values = gguf.quantize(weight.float().numpy(), kind)
            writer.add_tensor(gguf_name, values, raw_dtype=kind)


def interleave_rotary_pairs(weight: torch.Tensor, head_width: int) -> torch.Tensor:
    """Reorders rows, as transformers rotates a head's halves together and llama.cpp neighbours."""
    halves = weight.reshape(-1, 2, head_width // 2, weight.shape[1])
    return halves.transpose(1, 2).reshape(weight.shape)
