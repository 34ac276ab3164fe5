"""Writes a call of a function as code that a visitor can copy."""

import shlex
from urllib.parse import quote

from functionz.api.dashboard.sample_values import sample_arguments
from functionz.api.dashboard.template_filters import version_label
from functionz.records.functions import Version
from functionz.values.json_form import dumps


def call_snippets(version: Version, server_url: str) -> dict[str, str]:
    """Return a call with sample arguments, for curl and in Python, under those headings."""
    name = version.name if version.active else version_label(version)
    arguments = sample_arguments(version)
    url = f"{server_url.rstrip('/')}/api/v1/functions/{quote(name, safe='@')}/call"
    body = dumps({"arguments": arguments})
    curl_lines = [
        'curl -H "Authorization: Bearer $FUNCTIONZ_TOKEN" \\',
        f"  -d {shlex.quote(body)} \\",
        f"  {shlex.quote(url)}",
    ]
    python_lines = [
        "from functionz import Library",
        "",
        "with Library() as lib:",
        f"    print(lib.call({name!r}, {arguments!r}))",
    ]
    return {"curl": "\n".join(curl_lines), "Python": "\n".join(python_lines)}
