"""Finds, downloads or converts the file that the embedded model runs from."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from functionz.errors import ModelUnavailable
from functionz.llm import downloads

# `local` takes the first of these that is on disk or, failing that, that the hub will give.
DEFAULTS = (
    "Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF/qwen2.5-coder-1.5b-instruct-q4_k_m.gguf",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
)
_CHECKPOINT = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


@dataclass(frozen=True, slots=True)
class Weights:
    name: str
    path: Path


def _choices(model: str) -> tuple[str, ...]:
    return (model.removeprefix("local:"),) if model != "local" else DEFAULTS


def _converted(choice: str) -> Path:
    folder = Path(choice).expanduser()
    origin = str(folder.absolute()) if folder.is_dir() else choice
    digest = hashlib.sha256(origin.encode()).hexdigest()[:8]
    return platformdirs.user_cache_path("functionz") / "models" / f"{folder.name}-{digest}-q4_0.gguf"


def _hub_file(choice: str) -> tuple[str, str]:
    owner, _, rest = choice.partition("/")
    name, _, filename = rest.partition("/")
    return f"{owner}/{name}", filename


def on_disk(model: str) -> Weights | None:
    """The weights, if they need no download and no conversion."""
    for choice in _choices(model):
        repository, filename = _hub_file(choice)
        paths = [Path(choice).expanduser(), _converted(choice)]
        if filename and _on_hub(choice) and (found := downloads.cached(repository, filename)):
            paths.append(found)
        for path in paths:
            if path.is_file():
                return Weights(choice, path)
    return None


def _on_hub(choice: str) -> bool:
    return "/" in choice and choice[0].isalnum() and not Path(choice).exists()


def fetch(model: str, report: downloads.Report) -> Weights:
    if found := on_disk(model):
        return found
    reasons = []
    for choice in _choices(model):
        try:
            return Weights(choice, _fetch(choice, report))
        except ModelUnavailable as error:
            reasons.append(str(error))
            report(f"{error}.")
    raise ModelUnavailable(
        f"There is no embedded model: {'; '.join(reasons)}. Check the connection to huggingface.co, or set "
        "FUNCTIONZ_MODEL to local:<path of a .gguf file> or to a provider's model."
    )


def _fetch(choice: str, report: downloads.Report) -> Path:
    if not _on_hub(choice):
        folder = Path(choice).expanduser()
        if not all((folder / name).is_file() for name in _CHECKPOINT):
            raise ModelUnavailable(
                f"{choice} is neither a GGUF file nor a folder with {', '.join(_CHECKPOINT)}"
            )
        return _convert(folder, _converted(choice), report)
    repository, filename = _hub_file(choice)
    if not filename and repository.lower().endswith("gguf"):
        files = sorted(name for name in downloads.list_files(repository) if name.endswith(".gguf"))
        filename = min(
            files, key=lambda name: ("q4_k_m" not in name.lower(), "q4" not in name.lower()), default=""
        )
    if filename:
        return downloads.download(repository, [filename], report)
    return _convert(downloads.download(repository, _CHECKPOINT, report).parent, _converted(choice), report)


def _convert(folder: Path, target: Path, report: downloads.Report) -> Path:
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
