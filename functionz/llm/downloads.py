"""Downloads from the Hugging Face hub, with their size and progress shown."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from functionz.errors import ModelUnavailable

Report = Callable[[str], None]


def progress_bar(**options: Any) -> "tqdm[Any]":
    """A bar on standard error. In a log file, where each refresh stays, it refreshes seldom."""
    return tqdm(**{**options, "mininterval": 0.2 if sys.stderr.isatty() else 10, "miniters": 1})


def cached(repository: str, filename: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, filename)
    return Path(found) if isinstance(found, str) else None


def _asking(repository: str, ask: Callable[[], Any]) -> Any:
    from huggingface_hub.errors import EntryNotFoundError, HTTPError  # type: ignore[attr-defined]

    try:
        return ask()
    except (OSError, ValueError, HTTPError, EntryNotFoundError) as error:
        cause = error.__cause__ or error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        reason = (
            f"the hub answered {status}" if status else (str(cause).strip() or repr(cause)).splitlines()[0]
        )
        raise ModelUnavailable(f"{repository} cannot be downloaded ({reason})") from error


def list_files(repository: str) -> list[str]:
    from huggingface_hub import list_repo_files

    return list(_asking(repository, lambda: list_repo_files(repository)))


def download(repository: str, filenames: Sequence[str], report: Report) -> Path:
    """Fetch the files that are not cached yet, and give the path of the last one."""
    found = [cached(repository, name) for name in filenames]
    if all(found) and found[-1]:
        return found[-1]
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    def fetch() -> Path:
        wanted = [name for name in filenames if not cached(repository, name)]
        size = sum(get_hf_file_metadata(hf_hub_url(repository, name)).size or 0 for name in wanted)
        if wanted:
            report(f"Downloading {repository}: {size / 1e9:.2f} GB, once.")
        for name in wanted:
            bar: Any = progress_bar if name == filenames[-1] else None
            hf_hub_download(repository, name, tqdm_class=bar)
        return cached(repository, filenames[-1]) or Path(hf_hub_download(repository, filenames[-1]))

    return Path(_asking(repository, fetch))
