"""Text to unit vectors, by sentence-transformers. The import takes seconds, so it waits until needed."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from functionz.errors import ModelUnavailable
from functionz.llm.downloads import Report
from functionz.search import onnx_embedder
from functionz.values.display import printable

Vectors = NDArray[np.float32]

# One copy of a model serves every library in the process. Its tokenizer is not safe for two threads.
_LOADED: dict[tuple[str, bool], Any] = {}
_LOCK = threading.Lock()


def embed(model: str, texts: Sequence[str], report: Report, runtime: str | None = None) -> Vectors:
    """Both runtimes give the same vectors, so those that are stored serve either."""
    with _LOCK:
        key = model, runtime == "onnx" and model == onnx_embedder.MODEL
        if key not in _LOADED:
            _LOADED[key] = (key[1] and _load_onnx(report)) or _load(model, report)
        vectors = _LOADED[key].encode(
            list(map(printable, texts)), normalize_embeddings=True, show_progress_bar=False
        )
    return np.asarray(vectors, dtype=np.float32)


def _load_onnx(report: Report) -> onnx_embedder.Onnx | None:
    try:
        return onnx_embedder.Onnx(report)
    except (ImportError, ModelUnavailable) as error:
        report(f"ONNX Runtime cannot be used, so this is slower: {error}.")
        return None


def _load(model: str, report: Report) -> Any:
    report(f"Loading the embedding model, {model}.")
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    bars_were_on = logging.is_progress_bar_enabled()
    try:
        logging.disable_progress_bar()
        # Asking the hub about a cached model would cost a round trip, and fail offline.
        return SentenceTransformer(model, local_files_only=True)
    except (OSError, ValueError):
        report(f"Downloading {model}, once.")
    finally:
        if bars_were_on:
            logging.enable_progress_bar()
    try:
        return SentenceTransformer(model)
    except (OSError, ValueError) as error:
        raise ModelUnavailable(
            f"The embedding model {model} cannot be loaded. Check FUNCTIONZ_EMBEDDING_MODEL and the "
            f"connection to huggingface.co. The error was: {str(error).strip().splitlines()[0]}"
        ) from error
