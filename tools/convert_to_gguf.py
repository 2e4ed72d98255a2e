#!/usr/bin/env python3
"""Converts a SmolLM2 checkpoint, as Hugging Face stores it, to GGUF. It needs no PyTorch.

The engine tests get their model this way. For other models, use llama.cpp's own converter.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

TYPES = {
    "f32": (gguf.GGMLQuantizationType.F32, gguf.LlamaFileType.ALL_F32),
    "f16": (gguf.GGMLQuantizationType.F16, gguf.LlamaFileType.MOSTLY_F16),
    "q8_0": (gguf.GGMLQuantizationType.Q8_0, gguf.LlamaFileType.MOSTLY_Q8_0),
}


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def check_supported(config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    """Refuses what would convert without an error and then compute something else."""
    if config.get("model_type") != "llama" or config.get("rope_scaling"):
        raise ValueError("config.json: only the llama architecture, without rope_scaling, is read")
    splitters = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    if [each["type"] for each in splitters] != ["Digits", "ByteLevel"]:
        raise ValueError("tokenizer.json: only SmolLM's tokenizer is read")


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])


def add_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]
) -> None:
    vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def interleave_halves(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates a head's first half against its second; llama.cpp, adjacent rows."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def add_weights(
    writer: gguf.GGUFWriter,
    config: dict[str, Any],
    path: Path,
    matrix_type: gguf.GGMLQuantizationType,
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(path, framework="numpy") as file:
        for key in file.keys():  # noqa: SIM118  (it is no dict)
            name = names.get_name(key, try_suffixes=(".weight",))
            if name is None:
                raise ValueError(f"{path.name}: llama.cpp has no name for {key!r}")
            weight = file.get_tensor(key).astype(np.float32)
            if name.endswith("attn_q.weight"):
                weight = interleave_halves(weight, config["num_attention_heads"])
            elif name.endswith("attn_k.weight"):
                weight = interleave_halves(weight, config["num_key_value_heads"])
            stored = matrix_type if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
            writer.add_tensor(name, gguf.quantize(weight, stored), raw_dtype=stored)


def convert(folder: Path, output: Path, type_name: str) -> None:
    config = read_json(folder / "config.json")
    tokenizer = read_json(folder / "tokenizer.json")
    check_supported(config, tokenizer)
    matrix_type, file_type = TYPES[type_name]

    # A build would take half a file for a finished one.
    partial = output.with_name(output.name + ".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_file_type(file_type)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    add_architecture(writer, config)
    add_tokenizer(writer, config, tokenizer)
    add_weights(writer, config, folder / "model.safetensors", matrix_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(output)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="config.json, tokenizer.json, model.safetensors")
    parser.add_argument("output", type=Path, help="the .gguf file to write")
    parser.add_argument("--type", choices=TYPES, default="q8_0", help="of the matrices")
    arguments = parser.parse_args()
    try:
        convert(arguments.folder, arguments.output, arguments.type)
    except (OSError, ValueError, SafetensorError) as error:
        print(f"{arguments.folder}: {error}", file=sys.stderr)
        return 2
    except KeyError as error:
        print(f"{arguments.folder}: config.json or tokenizer.json lacks {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
