"""Keeps a form's files when the form is shown again after an error.

A browser never fills in a file field. So each file goes back to it as the value of a ticked box, and returns with
the corrected form. The server stores nothing meanwhile.
"""

import base64
from dataclasses import dataclass

from functionz import limits
from functionz.api.dashboard.visit import Form
from functionz.errors import FunctionzError, InvalidInput
from functionz.values.calls import Upload

# The box for a file of the field `docs` has a name such as `kept.docs.0`.
_PREFIX = "kept."
# Encoded, this much still fits into the body of a request.
_MOST_BYTES = limits.FILE_BYTES + limits.DOC_BYTES


@dataclass(frozen=True, slots=True)
class KeptFile:
    """A file that was sent, as the box that sends it again."""

    field: str
    """The file field that it came from."""
    name: str
    size: int
    box_name: str
    box_value: str


def uploads(form: Form, field: str) -> list[Upload]:
    """Return the files of one field, whether they were kept or newly chosen."""
    return [upload for name, upload in all_uploads(form) if name == field]


def kept_files(form: Form) -> list[KeptFile]:
    """Return a box for each of the form's files, or none if they could not all be sent again."""
    try:
        files = all_uploads(form)
    except FunctionzError:
        return []
    if sum(len(data) for _, (_, data) in files) > _MOST_BYTES:
        return []
    return [
        KeptFile(field, name, len(data), f"{_PREFIX}{field}.{number}", _encoded(name, data))
        for number, (field, (name, data)) in enumerate(files)
    ]


def all_uploads(form: Form) -> list[tuple[str, Upload]]:
    """Return each file after its field's name. A newly chosen file replaces a kept one of the same name."""
    chosen = {(field, name) for field, (name, _) in form.files}
    kept = []
    for box_name, box_value in form.fields.items():
        if box_name.startswith(_PREFIX):
            field, _, _ = box_name.removeprefix(_PREFIX).rpartition(".")
            name, data = _decoded(box_value)
            if (field, name) not in chosen:
                kept.append((field, (name, data)))
    return [*kept, *form.files]


def _encoded(name: str, data: bytes) -> str:
    parts = (name.encode(errors="replace"), data)
    return ".".join(base64.b64encode(part).decode() for part in parts)


def _decoded(box_value: str) -> Upload:
    try:
        name, data = (base64.b64decode(part, validate=True) for part in box_value.split("."))
        return name.decode(), data
    except ValueError:
        raise InvalidInput("A file that the form had kept cannot be read. Choose it again.") from None
