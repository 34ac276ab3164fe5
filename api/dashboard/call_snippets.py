"""Writes a call as code that can be copied, for curl and in Python."""

import shlex
from collections.abc import Mapping
from urllib.parse import quote

from functionz.api.dashboard.template_filters import version_label
from functionz.records.functions import Version
from functionz.values.json_form import Json, dumps

# It stands for a file's content in the body. JSON text never holds this character unescaped.
_CONTENT = "\0"


def call_snippets(
    version: Version, server_url: str, arguments: dict[str, Json], file_names: Mapping[str, str]
) -> dict[str, str]:
    """Return the call under the headings curl and Python. Each reads the files from the current folder."""
    name = version.name if version.active else version_label(version)
    url = f"{server_url.rstrip('/')}/api/v1/functions/{quote(name, safe='@')}/call"
    return {"curl": _curl(url, arguments, file_names), "Python": _python(name, arguments, file_names)}


def _curl(url: str, arguments: dict[str, Json], file_names: Mapping[str, str]) -> str:
    command = 'curl -H "Authorization: Bearer $FUNCTIONZ_TOKEN" \\\n'
    if not file_names:
        return f"{command}  -d {shlex.quote(dumps({'arguments': arguments}))} \\\n  {shlex.quote(url)}"

    # The body goes through a pipe, because a file may be larger than one argument of a command can be.
    files = [
        f'{dumps(parameter)}:{{"name":{dumps(name)},"content":"{_CONTENT}"}}'
        for parameter, name in file_names.items()
    ]
    body = f'{{"arguments":{dumps(arguments)},"files":{{{",".join(files)}}}}}'
    first_piece, *later_pieces = body.split(_CONTENT)
    steps = [f"printf %s {shlex.quote(first_piece)}"]
    for name, piece in zip(file_names.values(), later_pieces, strict=True):
        steps.append(f"base64 < {shlex.quote(name)} | tr -d '\\n'")
        steps.append(f"printf %s {shlex.quote(piece)}")
    lines = "".join(f"  {step}\n" for step in steps)
    return f"{{\n{lines}}} | {command}  --data-binary @- \\\n  {shlex.quote(url)}"


def _python(name: str, arguments: dict[str, Json], file_names: Mapping[str, str]) -> str:
    call = f"lib.call({name!r}, {arguments!r})"
    if file_names:
        call = f"lib.run({name!r}, {arguments!r}, files={dict(file_names)!r}).result"
    return f"from functionz import Library\n\nwith Library() as lib:\n    print({call})"
