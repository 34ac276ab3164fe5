"""Runs this skill's function as plain Python, with no sandbox and no log: python run.py '{"name": value}'"""

import asyncio
import inspect
import json
import sys
from contextlib import redirect_stdout
from importlib import import_module
from operator import attrgetter
from pathlib import Path

from functionz.values.json_form import to_json
from functionz.values.python_form import restore


def main() -> None:
    """Call the function on the JSON object in the first argument, and print its result as JSON."""
    about = json.loads(Path(__file__).with_name("function.json").read_text("utf-8"))
    try:
        given = dict(json.loads(sys.argv[1])) if sys.argv[1:] else {}
    except (ValueError, TypeError) as error:
        sys.exit(f"Give the arguments as one JSON object: {error}")

    # What the function prints must not get mixed up with its result.
    with redirect_stdout(sys.stderr):
        function = attrgetter(about["name"])(import_module("functions"))
        classes = vars(sys.modules[inspect.unwrap(function).__module__])
        result = function(**restore(given, about["input_schema"], classes))
        if inspect.iscoroutine(result):
            result = asyncio.run(result)
    print(json.dumps(to_json(result)))


if __name__ == "__main__":
    main()
