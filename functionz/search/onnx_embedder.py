"""The default embedding model in ONNX Runtime, which loads in a fraction of the time that torch takes to import."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from functionz.llm import downloads
from functionz.llm.downloads import Report

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_REPOSITORY, _FILES = "Xenova/all-MiniLM-L6-v2", ("tokenizer.json", "onnx/model.onnx")
# As the model's own settings for sentence-transformers have it.
_TOKENS = 256
_BATCH = 32


class Onnx:
    def __init__(self, report: Report):
        import onnxruntime
        from tokenizers import Tokenizer

        weights = downloads.download(_REPOSITORY, _FILES, report)
        self._tokenizer = Tokenizer.from_file(str(downloads.cached(_REPOSITORY, _FILES[0])))
        self._tokenizer.enable_truncation(_TOKENS)
        self._tokenizer.enable_padding()
        options = onnxruntime.SessionOptions()
        # For a few texts, optimising the graph takes longer than it saves.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])

    def encode(self, texts: Sequence[str], **options: object) -> Any:
        """Unit vectors: the mean of each text's tokens."""
        return np.concatenate([self._batch(texts[n : n + _BATCH]) for n in range(0, len(texts), _BATCH)])

    def _batch(self, texts: Sequence[str]) -> Any:
        encoded = self._tokenizer.encode_batch([text.strip() for text in texts])
        ids, mask = (
            np.array([getattr(one, part) for one in encoded], np.int64) for part in ("ids", "attention_mask")
        )
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        sums = (self._session.run(None, given)[0] * mask[:, :, None]).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)
