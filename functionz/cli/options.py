"""The options that commands of several modules take.

Unless an option names its flag, Typer makes the flag from the name of the command's parameter.
"""

from pathlib import Path
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with the fields that REST gives.")]
Force = Annotated[
    bool, typer.Option("--force", help="Go ahead even if examples or dependent functions break.")
]
AuditNote = Annotated[str | None, typer.Option(help="Why. It goes into the audit log.")]
ShowPrompts = Annotated[bool, typer.Option("--prompts", help="Show what the model was asked and replied.")]

# Arguments and examples

Arguments = Annotated[
    str | None, typer.Option("--args", metavar="JSON", help='Arguments by name: {"width": 2}, or @FILE.')
]
Examples = Annotated[
    list[str] | None, typer.Option("--example", "-e", help="Such as '100 -> 212'. Repeatable.")
]
ExampleFiles = Annotated[
    list[str] | None,
    typer.Option("--examples", metavar="FILE", help="In text, JSON, CSV or .xlsx. Repeatable."),
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The encoding of a file of rows or examples, such as cp1251."),
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet to read from a workbook.")]

# Calls and requests

OnBehalfOf = Annotated[
    str | None, typer.Option("--on-behalf-of", metavar="WHO", help="Whom the caller acts for.")
]
NoWait = Annotated[
    bool, typer.Option("--no-wait", help="Queue it for a server or a worker, and print its identifier.")
]
IdempotencyKey = Annotated[
    str | None, typer.Option("--idempotency-key", metavar="KEY", help="A repeat gets the first answer.")
]
OutFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Save the files that it hands back here.")
]

# Lists

Limit = Annotated[int | None, typer.Option(help="How many to show. Default: 50.", show_default=False)]
Cursor = Annotated[str | None, typer.Option(help="Go on after an earlier page.")]
ExportFormat = Annotated[
    str | None, typer.Option(metavar="jsonl|csv", help="Write out all that match, in this form.")
]
TimeOrAge = Annotated[
    str | None, typer.Option(metavar="T", help="A time such as 2026-03-01T08:30Z, or an age such as 2h.")
]


NameOrVersion = Annotated[str, typer.Argument(metavar="NAME[@N]")]
