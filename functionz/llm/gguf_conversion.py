"""Turns a SmolLM2 checkpoint into the 4-bit GGUF file that llama.cpp loads."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from functionz.errors import ModelUnavailable
from functionz.llm.downloads import progress_bar
from functionz.values.json_form import Document

# safetensors and GGUF have the same names for these.
_FLOAT_TYPES = ("BF16", "F16", "F32")


def convert(folder: Path, target: Path) -> None:
    """Convert the checkpoint in `folder`, and write `target` whole or not at all.

    Raises ModelUnavailable for a checkpoint of another kind.
    """
    config = _read_json(folder / "config.json")
    tokenizer = _read_json(folder / "tokenizer.json")
    tokenizer_config = _read_json(folder / "tokenizer_config.json")
    if not _is_smollm2_instruct(config, tokenizer, tokenizer_config):
        raise ModelUnavailable("only SmolLM2 Instruct checkpoints can be converted; name a GGUF file instead")

    partial_file = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial_file, gguf.MODEL_ARCH_NAMES[gguf.MODEL_ARCH.LLAMA])
    try:
        _add_hyperparameters(writer, config)
        _add_tokenizer(writer, config, tokenizer)
        writer.add_chat_template(tokenizer_config["chat_template"])
        _add_weights(writer, config, folder / "model.safetensors")
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial_file.replace(target)
    finally:
        partial_file.unlink(missing_ok=True)


def _read_json(path: Path) -> Document:
    document: Document = json.loads(path.read_text("utf-8"))
    return document


def _is_smollm2_instruct(config: Document, tokenizer: Document, tokenizer_config: Document) -> bool:
    pre_tokenizer = tokenizer.get("pre_tokenizer") or {}
    splitters = [step["type"] for step in pre_tokenizer.get("pretokenizers", ())]
    return (
        config.get("model_type") == "llama"
        and splitters == ["Digits", "ByteLevel"]
        and "chat_template" in tokenizer_config
    )


def _add_hyperparameters(writer: gguf.GGUFWriter, config: Document) -> None:
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: Document, tokenizer: Document) -> None:
    token_by_id = {token_id: token for token, token_id in tokenizer["model"]["vocab"].items()}
    control_ids = {added["id"] for added in tokenizer["added_tokens"]}
    tokens = []
    token_types = []
    for token_id in range(len(token_by_id)):
        tokens.append(token_by_id[token_id])
        token_types.append(gguf.TokenType.CONTROL if token_id in control_ids else gguf.TokenType.NORMAL)

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(token_types)
    writer.add_token_merges([_merge_as_text(merge) for merge in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _merge_as_text(merge: str | list[str]) -> str:
    # Newer files keep a merge as a pair, older ones as one string.
    return " ".join(merge) if isinstance(merge, list) else merge


def _add_weights(writer: gguf.GGUFWriter, config: Document, file: Path) -> None:
    gguf_names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_counts = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tensors = SafetensorsLocal(file).tensors
    for tensor_name, tensor in progress_bar(iterable=tensors.items(), desc="Converting", unit="tensor"):
        layer = tensor_name.removesuffix(".weight")
        gguf_name = f"{gguf_names[layer]}.weight"
        values = _read_as_float32(tensor)
        if values.ndim == 1:
            writer.add_tensor(gguf_name, values)
            continue
        _, _, projection = layer.rpartition(".")
        head_count = head_counts.get(projection)
        if head_count:
            values = _interleave(values, head_count)
        precision = _precision_for(gguf_name)
        writer.add_tensor(gguf_name, gguf.quantize(values, precision), raw_dtype=precision)


def _read_as_float32(tensor: LocalTensor) -> NDArray[Any]:
    """Return a tensor's values. gguf decodes them, because NumPy has no bfloat16."""
    if tensor.dtype not in _FLOAT_TYPES:
        raise ModelUnavailable(
            f"weights of the type {tensor.dtype} cannot be converted; name a GGUF file instead"
        )
    rows_of_bytes = np.asarray(tensor.mmap_bytes()).reshape(*tensor.shape[:-1], -1)
    return gguf.dequantize(rows_of_bytes, gguf.GGMLQuantizationType[tensor.dtype])


def _precision_for(gguf_name: str) -> gguf.GGMLQuantizationType:
    # The embedding doubles as the output layer, where 4 bits cost the most accuracy.
    if gguf_name == "token_embd.weight":
        return gguf.GGMLQuantizationType.Q8_0
    return gguf.GGMLQuantizationType.Q4_0


def _interleave(matrix: NDArray[Any], head_count: int) -> NDArray[Any]:
    """Reorder each head's rows: transformers rotates row i with row i + half, llama.cpp with row i + 1."""
    head_size = len(matrix) // head_count
    # For a head of six rows: 0, 3, 1, 4, 2, 5.
    order_in_head = np.arange(head_size).reshape(2, -1).T.ravel()
    head_starts = np.arange(head_count)[:, None] * head_size
    row_order: NDArray[np.intp] = (head_starts + order_in_head).ravel()
    return matrix[row_order]
