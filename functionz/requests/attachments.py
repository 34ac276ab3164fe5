"""What comes with a request beside its words: files for the function, and documents for its writer."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from functionz import limits
from functionz.errors import InvalidInput, TooLarge
from functionz.records.executions import File
from functionz.tables import decode
from functionz.values.calls import Call, Upload, read_files

Files = Sequence[str | os.PathLike[str] | Upload]
"""Some files, each as a path or as a name with its contents."""

# In the queue, this marks a document. No file's name holds a slash.
_DOC_PREFIX = "docs/"


@dataclass(frozen=True, slots=True)
class Attachments:
    """The contents of a request's files, and the texts of its documents, by name."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    docs: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, files: Files | None, docs: Files | None) -> Self:
        """Read both kinds. Raises InvalidInput, and TooLarge beyond the limits."""
        file_contents = _read_contents(files)
        doc_contents = _read_contents(docs)
        if sum(map(len, doc_contents.values())) > limits.DOC_BYTES:
            raise TooLarge(f"A request's documents may have {limits.DOC_BYTES // limits.MIB} MiB in all.")
        given_twice = doc_contents.keys() & file_contents.keys()
        if given_twice:
            raise InvalidInput(
                f"{min(given_twice)} is given as a file and as a document. The writer can read a file too."
            )
        return cls(file_contents, {name: _text_of(name, data) for name, data in doc_contents.items()})

    @classmethod
    def from_call(cls, call: Call) -> Self:
        """Rebuild the attachments from what `as_call` returned."""
        files = {}
        docs = {}
        for key, (name, data) in call.files.items():
            if key.startswith(_DOC_PREFIX):
                docs[name] = data.decode()
            else:
                files[name] = data
        return cls(files, docs)

    def as_call(self) -> Call:
        """Return the attachments in the form in which the queue keeps a job's inputs."""
        uploads = {name: (name, data) for name, data in self.files.items()}
        for name, text in self.docs.items():
            uploads[_DOC_PREFIX + name] = (name, text.encode())
        return Call(files=uploads)

    def file_records(self) -> list[File]:
        """Return the names and sizes of the files."""
        return [File(name, len(data)) for name, data in self.files.items()]

    def doc_records(self) -> list[File]:
        """Return the names and sizes of the documents."""
        return [File(name, len(text.encode())) for name, text in self.docs.items()]


NOTHING_ATTACHED = Attachments()


def _read_contents(files: Files | None) -> dict[str, bytes]:
    if isinstance(files, str | os.PathLike | Mapping):
        raise InvalidInput("Files are given as a list, of paths or of (name, bytes).")
    # `read_files` takes a parameter for each file. These have none yet, so their positions stand in.
    by_position = {str(position): file for position, file in enumerate(files or ())}
    return dict(read_files(by_position).values())


def _text_of(name: str, data: bytes) -> str:
    try:
        # A PDF file can be valid text, of which no word can be read.
        text = None if data.startswith(b"%PDF") else decode(data)
    except ValueError:
        text = None
    if text is None:
        raise InvalidInput(
            f"The document {name} is not text in UTF-8. Save it as Markdown, HTML, JSON or YAML."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")
