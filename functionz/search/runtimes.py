"""Chooses what runs the embedder: ONNX Runtime, which is always installed, or torch, which comes with an extra."""

from importlib.util import find_spec

from functionz.errors import ModelUnavailable

ONNX_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
"""The default embedding model, and the only one that runs without torch."""

# From PyPI, torch would bring gigabytes of CUDA libraries. So its build for the CPU is installed first.
_HOW_TO_INSTALL = (
    "In a clone of functionz, run `pip install torch --index-url https://download.pytorch.org/whl/cpu` "
    'and then `pip install ".[sentence-transformers]"`'
)


def has_sentence_transformers() -> bool:
    """Return whether the extra `sentence-transformers` is installed, without importing it."""
    return find_spec("sentence_transformers") is not None


def uses_onnx(model: str, runtime: str | None) -> bool:
    """Return whether ONNX Runtime is to run the model. `runtime` is the setting `embedding_runtime`."""
    if model != ONNX_MODEL:
        return False
    if runtime is None:
        return not has_sentence_transformers()
    return runtime == "onnx"


def check_installed(model: str, runtime: str | None) -> None:
    """Raise ModelUnavailable, with the commands that install it, if the settings need the missing extra."""
    if uses_onnx(model, runtime) or has_sentence_transformers():
        return
    if model == ONNX_MODEL:
        variable = "FUNCTIONZ_EMBEDDING_RUNTIME"
        value = runtime
    else:
        variable = "FUNCTIONZ_EMBEDDING_MODEL"
        value = model
    raise ModelUnavailable(
        f"{variable}={value} needs sentence-transformers, which is not installed. "
        f"{_HOW_TO_INSTALL}. Or unset {variable}."
    )
