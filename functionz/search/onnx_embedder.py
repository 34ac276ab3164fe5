"""Runs the default embedding model in ONNX Runtime, which loads in a fraction of the time that torch takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from functionz.llm import downloads
from functionz.llm.downloads import Report

# `runtimes.ONNX_MODEL`, exported for ONNX.
_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_TOKENIZER_FILE = "tokenizer.json"
_WEIGHTS_FILE = "onnx/model.onnx"
# As the model's own settings for sentence-transformers have it.
_MAX_TOKENS = 256
_BATCH_SIZE = 32
_LOG_ERRORS_ONLY = 3


class OnnxEncoder:
    """An encoder that can stand in for a `SentenceTransformer`. Making one may download the model."""

    def __init__(self, report: Report):
        import onnxruntime
        from tokenizers import Tokenizer

        weights_path = downloads.download(_REPOSITORY, [_TOKENIZER_FILE, _WEIGHTS_FILE], report)
        tokenizer_path = downloads.cached(_REPOSITORY, _TOKENIZER_FILE)
        self._tokenizer = Tokenizer.from_file(str(tokenizer_path))
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.enable_padding()

        options = onnxruntime.SessionOptions()
        # For a few texts, optimising the graph takes longer than it saves.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = _LOG_ERRORS_ONLY
        self._session = onnxruntime.InferenceSession(weights_path, options, ["CPUExecutionProvider"])

    def encode(self, texts: Sequence[str], **options: object) -> Any:
        """Return the mean of each text's token vectors, at unit length. sentence-transformers' options are ignored."""
        batches = []
        for start in range(0, len(texts), _BATCH_SIZE):
            batches.append(self._encode_batch(texts[start : start + _BATCH_SIZE]))
        return np.concatenate(batches)

    def _encode_batch(self, texts: Sequence[str]) -> Any:
        encodings = self._tokenizer.encode_batch([text.strip() for text in texts])
        token_ids = np.array([encoding.ids for encoding in encodings], np.int64)
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        feed = {"input_ids": token_ids, "attention_mask": mask, "token_type_ids": np.zeros_like(token_ids)}
        token_vectors = self._session.run(None, feed)[0]
        # The mask leaves out the padding. A sum has the same direction as the mean.
        sums = (token_vectors * mask[:, :, None]).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)
