"""Turns texts into unit vectors. Importing sentence-transformers takes seconds, so that waits until it is needed."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from functionz.errors import ModelUnavailable
from functionz.llm.downloads import Report
from functionz.search import onnx_embedder, runtimes
from functionz.values.display import printable

Vectors = NDArray[np.float32]

# One copy of a model serves every library in the process. The key is its name and whether ONNX was asked for.
_ENCODERS: dict[tuple[str, bool], Any] = {}
# A tokenizer is not safe for two threads.
_LOCK = threading.Lock()


def embed(model: str, texts: Sequence[str], report: Report, runtime: str | None = None) -> Vectors:
    """Return one unit vector for each text. Raises ModelUnavailable if the model cannot be loaded.

    Both runtimes give the same vectors, so those that are stored serve either.
    """
    runtimes.check_installed(model, runtime)
    prefers_onnx = runtimes.uses_onnx(model, runtime)
    cache_key = (model, prefers_onnx)
    with _LOCK:
        if cache_key not in _ENCODERS:
            _ENCODERS[cache_key] = _load_encoder(model, prefers_onnx, report)
        printable_texts = [printable(text) for text in texts]
        vectors = _ENCODERS[cache_key].encode(
            printable_texts, normalize_embeddings=True, show_progress_bar=False
        )
    return np.asarray(vectors, dtype=np.float32)


def _load_encoder(model: str, prefers_onnx: bool, report: Report) -> Any:
    if prefers_onnx:
        try:
            return onnx_embedder.OnnxEncoder(report)
        except (ImportError, ModelUnavailable) as error:
            if not runtimes.has_sentence_transformers():
                raise _onnx_failure(model, error) from error
            report(f"ONNX Runtime cannot be used, so this is slower: {error}.")
    report(f"Loading the embedding model, {model}.")
    # Asking the hub about a cached model would cost a round trip, and fail offline.
    encoder = _load_from_disk(model)
    if encoder is not None:
        return encoder
    report(f"Downloading {model}, once.")
    return _load_from_hub(model)


def _onnx_failure(model: str, error: Exception) -> ModelUnavailable:
    if isinstance(error, ImportError):
        remedy = "Install the packages onnxruntime and tokenizers again"
    else:
        remedy = "Check the connection to huggingface.co"
    return ModelUnavailable(f"The embedding model {model} cannot be loaded: {error}. {remedy}.")


def _load_from_disk(model: str) -> Any:
    """Return the model, loaded without progress bars, or None if it is not on disk."""
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    had_progress_bars = logging.is_progress_bar_enabled()
    try:
        logging.disable_progress_bar()
        return SentenceTransformer(model, local_files_only=True)
    except (OSError, ValueError):
        return None
    finally:
        if had_progress_bars:
            logging.enable_progress_bar()


def _load_from_hub(model: str) -> Any:
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(model)
    except (OSError, ValueError) as error:
        first_line = str(error).strip().splitlines()[0]
        raise ModelUnavailable(
            f"The embedding model {model} cannot be loaded. Check FUNCTIONZ_EMBEDDING_MODEL and the "
            f"connection to huggingface.co. The error was: {first_line}"
        ) from error
