"""Turns a SmolLM2 checkpoint into the 4-bit GGUF file that llama.cpp loads."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from safetensors import safe_open

from functionz.errors import ModelUnavailable
from functionz.llm.downloads import progress_bar

_Types = gguf.GGMLQuantizationType


def convert(folder: Path, target: Path) -> None:
    """Write `target` whole or not at all."""
    config, tokenizer, chat = (
        json.loads((folder / name).read_text("utf-8"))
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    splitters = [step["type"] for step in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())]
    if (
        config.get("model_type") != "llama"
        or splitters != ["Digits", "ByteLevel"]
        or "chat_template" not in chat
    ):
        raise ModelUnavailable("only SmolLM2 Instruct checkpoints can be converted; name a GGUF file instead")
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, gguf.MODEL_ARCH_NAMES[gguf.MODEL_ARCH.LLAMA])
    try:
        _add_shape(writer, config)
        _add_tokenizer(writer, config, tokenizer)
        writer.add_chat_template(chat["chat_template"])
        _add_weights(writer, config, folder / "model.safetensors")
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    for add, key in (
        (writer.add_vocab_size, "vocab_size"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ):
        add(config[key])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    control = {added["id"] for added in tokenizer["added_tokens"]}
    numbers = range(len(by_id))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in numbers])
    writer.add_token_types(
        [gguf.TokenType.CONTROL if n in control else gguf.TokenType.NORMAL for n in numbers]
    )
    # Newer files keep a merge as a pair, older ones as one string.
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([" ".join(merge) if isinstance(merge, list) else merge for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _interleave(matrix: Any, heads: int) -> Any:
    """Reorder each head's rows: transformers rotates row i with row i + half, llama.cpp with row i + 1."""
    size = len(matrix) // heads
    within = np.arange(size).reshape(2, -1).T.ravel()
    return matrix[(np.arange(heads)[:, None] * size + within).ravel()]


def _add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], file: Path) -> None:
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    # Through torch, because NumPy has no bfloat16.
    with safe_open(file, framework="pt") as checkpoint:
        for key in progress_bar(iterable=checkpoint.keys(), desc="Converting", unit="tensor"):
            layer = key.removesuffix(".weight")
            name, values = f"{names[layer]}.weight", checkpoint.get_tensor(key).float().numpy()
            if values.ndim == 1:
                writer.add_tensor(name, values)
                continue
            if count := heads.get(layer.rpartition(".")[2]):
                values = _interleave(values, count)
            # The embedding doubles as the output layer, where 4 bits cost the most accuracy.
            precision = _Types.Q8_0 if name == "token_embd.weight" else _Types.Q4_0
            writer.add_tensor(name, gguf.quantize(values, precision), raw_dtype=precision)
