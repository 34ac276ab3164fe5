"""Finds, downloads or converts the file that the embedded model runs from.

A source is what follows `local:` in the model's setting. It is the path of a GGUF file or of a checkpoint's
folder, a hub repository as `owner/name`, or a file in one as `owner/name/file.gguf`.
"""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from functionz.errors import ModelUnavailable
from functionz.llm import downloads

# Plain `local` takes the first of these that is on disk or that the hub will give.
_DEFAULT_SOURCES = (
    "Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF/qwen2.5-coder-1.5b-instruct-q4_k_m.gguf",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
)
_CHECKPOINT_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_DIGEST_CHARS = 8
# While the fallback is in use, the hub is asked for the first choice once a day. This file's time says when it was.
_FAILURE_MARKER = "first-choice-failed"
_SECONDS_BETWEEN_TRIES = 24 * 3600


@dataclass(frozen=True, slots=True)
class Weights:
    """A GGUF file on disk. `name` is the source that it came from."""

    name: str
    path: Path


def on_disk(model: str) -> Weights | None:
    """Return the model's weights, if they need no download and no conversion."""
    for source in _sources_of(model):
        for path in _possible_paths(source):
            if path.is_file():
                return Weights(source, path)
    return None


def fetch(model: str, report: downloads.Report) -> Weights:
    """Return the model's weights, downloaded and converted if need be. Raises ModelUnavailable if no source serves."""
    found = on_disk(model)
    if found and (found.name == _sources_of(model)[0] or _was_first_choice_tried_lately()):
        return found
    reasons = []
    for source in _sources_of(model):
        if found and source == found.name:
            return found
        try:
            return Weights(source, _fetch_source(source, report))
        except ModelUnavailable as error:
            reasons.append(str(error))
            report(f"{error}.")
            if source == _DEFAULT_SOURCES[0]:
                _note_first_choice_failed()
    raise ModelUnavailable(
        f"There is no embedded model: {'; '.join(reasons)}. Check the connection to huggingface.co, or set "
        "FUNCTIONZ_MODEL to local:<path of a .gguf file> or to a provider's model."
    )


def _was_first_choice_tried_lately() -> bool:
    marker = _models_folder() / _FAILURE_MARKER
    return marker.exists() and time.time() - marker.stat().st_mtime < _SECONDS_BETWEEN_TRIES


def _note_first_choice_failed() -> None:
    # With a cache that cannot be written, the only harm is an earlier try.
    with suppress(OSError):
        _models_folder().mkdir(parents=True, exist_ok=True)
        (_models_folder() / _FAILURE_MARKER).touch()


def _models_folder() -> Path:
    return platformdirs.user_cache_path("functionz") / "models"


def _sources_of(model: str) -> tuple[str, ...]:
    if model == "local":
        return _DEFAULT_SOURCES
    return (model.removeprefix("local:"),)


def _is_on_hub(source: str) -> bool:
    return "/" in source and source[0].isalnum() and not Path(source).exists()


def _repository_and_filename(source: str) -> tuple[str, str]:
    """Split a source on the hub. The file name is empty if it names only a repository."""
    owner, _, rest = source.partition("/")
    name, _, filename = rest.partition("/")
    return f"{owner}/{name}", filename


def _possible_paths(source: str) -> list[Path]:
    paths = [Path(source).expanduser(), _converted_path(source)]
    repository, filename = _repository_and_filename(source)
    if filename and _is_on_hub(source):
        downloaded = downloads.cached(repository, filename)
        if downloaded:
            paths.append(downloaded)
    return paths


def _converted_path(source: str) -> Path:
    """Return where the GGUF file that is made from a checkpoint is cached."""
    folder = Path(source).expanduser()
    origin = str(folder.absolute()) if folder.is_dir() else source
    digest = hashlib.sha256(origin.encode()).hexdigest()[:_DIGEST_CHARS]
    return _models_folder() / f"{folder.name}-{digest}-q4_0.gguf"


def _fetch_source(source: str, report: downloads.Report) -> Path:
    if _is_on_hub(source):
        return _fetch_from_hub(source, report)
    folder = Path(source).expanduser()
    if not all((folder / name).is_file() for name in _CHECKPOINT_FILES):
        raise ModelUnavailable(
            f"{source} is neither a GGUF file nor a folder with {', '.join(_CHECKPOINT_FILES)}"
        )
    return _convert_once(folder, _converted_path(source), report)


def _fetch_from_hub(source: str, report: downloads.Report) -> Path:
    repository, filename = _repository_and_filename(source)
    if not filename and repository.lower().endswith("gguf"):
        filename = _best_gguf_file(repository)
    if filename:
        return downloads.download(repository, [filename], report)
    checkpoint_folder = downloads.download(repository, _CHECKPOINT_FILES, report).parent
    return _convert_once(checkpoint_folder, _converted_path(source), report)


def _best_gguf_file(repository: str) -> str:
    """Return the name of the repository's Q4_K_M file, or else of any 4-bit one, or of any. It may be empty."""
    filenames = sorted(name for name in downloads.list_files(repository) if name.endswith(".gguf"))
    for quantization in ("q4_k_m", "q4"):
        for filename in filenames:
            if quantization in filename.lower():
                return filename
    return filenames[0] if filenames else ""


def _convert_once(folder: Path, target: Path, report: downloads.Report) -> Path:
    """Convert a checkpoint into `target`, unless another process has done so while this one waited."""
    from functionz.llm.gguf_conversion import convert

    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                report("Converting the model to 4 bits, once.")
                convert(folder, target)
    except OSError as error:
        raise ModelUnavailable(
            f"the model cannot be written to {target.parent} ({error.strerror})"
        ) from error
    return target
