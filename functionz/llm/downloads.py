"""Downloads files from the Hugging Face hub, and shows their size and progress."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from functionz.errors import ModelUnavailable

Report = Callable[[str], None]
"""Tells the user of something slow, such as a download."""

_TERMINAL_REFRESH_SECONDS = 0.2
# In a log file, each refresh stays.
_LOG_REFRESH_SECONDS = 10
_BYTES_PER_GB = 1e9


def progress_bar(**options: Any) -> "tqdm[Any]":
    """Return a progress bar on standard error, which refreshes seldom unless that is a terminal."""
    options["mininterval"] = _TERMINAL_REFRESH_SECONDS if sys.stderr.isatty() else _LOG_REFRESH_SECONDS
    options["miniters"] = 1
    return tqdm(**options)


def cached(repository: str, filename: str) -> Path | None:
    """Return the path of a file that has already been downloaded, without asking the hub."""
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(repository, filename)
    return Path(path) if isinstance(path, str) else None


def list_files(repository: str) -> list[str]:
    """Return the names of a repository's files. Raises ModelUnavailable if the hub does not give them."""
    from huggingface_hub import list_repo_files

    with _explaining_hub_errors(repository):
        return list(list_repo_files(repository))


def download(repository: str, filenames: Sequence[str], report: Report) -> Path:
    """Fetch the files that are not cached yet, and return the path of the last one.

    The last should be the large one, as only it gets a progress bar. Raises ModelUnavailable on failure.
    """
    main_file = filenames[-1]
    missing = [name for name in filenames if not cached(repository, name)]
    main_path = cached(repository, main_file)
    if main_path and not missing:
        return main_path
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    with _explaining_hub_errors(repository):
        total_bytes = 0
        for name in missing:
            metadata = get_hf_file_metadata(hf_hub_url(repository, name))
            total_bytes += metadata.size or 0
        if missing:
            report(f"Downloading {repository}: {total_bytes / _BYTES_PER_GB:.2f} GB, once.")
        for name in missing:
            bar_class: Any = progress_bar if name == main_file else None
            hf_hub_download(repository, name, tqdm_class=bar_class)
        return cached(repository, main_file) or Path(hf_hub_download(repository, main_file))


@contextmanager
def _explaining_hub_errors(repository: str) -> Iterator[None]:
    """Turn a failure to reach or read the hub into ModelUnavailable."""
    import huggingface_hub.errors

    # Untyped, because the module holds its HTTP client's `HTTPError` but does not export it.
    hub_errors: Any = huggingface_hub.errors
    try:
        yield
    except (OSError, ValueError, hub_errors.HTTPError, hub_errors.EntryNotFoundError) as error:
        reason = _reason_for(error.__cause__ or error)
        raise ModelUnavailable(f"{repository} cannot be downloaded ({reason})") from error


def _reason_for(error: BaseException) -> str:
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    if status:
        return f"the hub answered {status}"
    message = str(error).strip() or repr(error)
    return message.splitlines()[0]
