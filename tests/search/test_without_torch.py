"""An installation without the extra `sentence-transformers`."""

import json
import struct
import sys

import gguf
import numpy as np
import pytest

from functionz import Library
from functionz.errors import ModelUnavailable
from functionz.llm import gguf_conversion
from functionz.search import embedder, onnx_embedder, runtimes
from tests.support.search import names
from tests.support.sources import AREA, TO_FAHRENHEIT


@pytest.fixture(autouse=True)
def without_the_extra(monkeypatch):
    """Python can neither find nor import a module whose entry is None."""
    for module in ("sentence_transformers", "transformers", "torch"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delenv("FUNCTIONZ_EMBEDDING_RUNTIME")


def test_a_library_searches_with_no_warning(lib, caplog, capsys):
    lib.add_all(AREA + TO_FAHRENHEIT)
    assert names(lib, "temperature") == ["to_fahrenheit", "area"]
    assert caplog.messages == []
    assert "slower" not in capsys.readouterr().err


@pytest.mark.parametrize(("setting", "value"), [("embedding_runtime", "torch"), ("embedding_model", "a/b")])
def test_a_setting_that_needs_the_extra_says_how_to_install_it(lib, setting, value):
    lib.add(AREA)
    commands = r"whl/cpu` and then `pip install \"\.\[sentence-transformers\]\"`"
    with Library(**{setting: value}) as other:
        with pytest.raises(
            ModelUnavailable, match=f"FUNCTIONZ_{setting.upper()}={value} .*{commands}"
        ) as raised:
            other.search("area")
        assert str(raised.value) in other.doctor().notes


def test_a_failed_download_is_reported_and_torch_is_not_tried(monkeypatch):
    monkeypatch.setattr(embedder, "_ENCODERS", {})
    # The hub's client refuses this name before it sends anything.
    monkeypatch.setattr(onnx_embedder, "_REPOSITORY", "not a name")
    monkeypatch.setattr(onnx_embedder.downloads, "cached", lambda repository, filename: None)
    with pytest.raises(ModelUnavailable, match=r"cannot be downloaded.*connection to huggingface\.co"):
        embedder.embed(runtimes.ONNX_MODEL, ["x"], print)


def write_checkpoint(folder, dtype, data):
    """Write the smallest checkpoint that passes for SmolLM2's, with one vector of weights."""
    sizes = ["vocab_size", "max_position_embeddings", "num_hidden_layers", "hidden_size", "intermediate_size"]
    sizes += ["num_attention_heads", "num_key_value_heads", "bos_token_id", "eos_token_id"]
    documents = {
        "config.json": dict.fromkeys(sizes, 1)
        | {"model_type": "llama", "rms_norm_eps": 0.1, "rope_theta": 1.0},
        "tokenizer.json": {
            "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
            "model": {"vocab": {"a": 0}, "merges": ["a a"]},
            "added_tokens": [],
        },
        "tokenizer_config.json": {"chat_template": "a"},
    }
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document))
    tensors = {"model.norm.weight": {"dtype": dtype, "shape": [2], "data_offsets": [0, len(data)]}}
    header = json.dumps(tensors).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)


@pytest.mark.parametrize(
    ("dtype", "data"),
    [
        ("BF16", b"\xc0\x3f\x00\xc0"),
        ("F16", struct.pack("<2e", 1.5, -2)),
        ("F32", struct.pack("<2f", 1.5, -2)),
    ],
)
def test_the_language_model_is_converted(tmp_path, dtype, data):
    write_checkpoint(tmp_path, dtype, data)
    gguf_conversion.convert(tmp_path, tmp_path / "model.gguf")
    (tensor,) = gguf.GGUFReader(tmp_path / "model.gguf").tensors
    assert (tensor.data.dtype, tensor.data.tolist()) == (np.float32, [1.5, -2])


def test_weights_that_are_not_floats_are_refused(tmp_path):
    write_checkpoint(tmp_path, "I8", b"\x01\x02")
    with pytest.raises(ModelUnavailable, match="type I8"):
        gguf_conversion.convert(tmp_path, tmp_path / "model.gguf")
