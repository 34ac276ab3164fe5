"""A client that openapi-python-client generates from the OpenAPI document calls functions on a real server.

The generator's requirements conflict with this project's pins, so it gets an environment of its own.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from load import Process

from functionz import Library

GENERATOR = Path(__file__).resolve().parent.parent / ".venv-openapi"
FUNCTION = '''
from typing import Literal


def total(prices: list[float], tax_percent: float = 10, rounding: Literal["cents", "whole"] = "cents") -> float:
    """Add up prices, with tax."""
    if not prices:
        raise ValueError("There are no prices.")
    return round(sum(prices) * (1 + tax_percent / 100), 2 if rounding == "cents" else 0)
'''
PROGRAM = """
import json
import os

from generated import AuthenticatedClient
from generated.api.functions import total
from generated.models import TotalArguments, TotalArgumentsRounding, TotalCall

client = AuthenticatedClient(os.environ["URL"], token=os.environ["TOKEN"])


def call(**arguments):
    return total.sync(client=client, body=TotalCall(arguments=TotalArguments(**arguments)))


with_defaults = call(prices=[1.5, 2.5])
with_options = call(prices=[1.5, 2.5], tax_percent=20, rounding=TotalArgumentsRounding.WHOLE)
failed = call(prices=[])
print(json.dumps([with_defaults.result, with_options.result, failed.status]))
"""
EXPECTED = [4.4, 5, 422]


def install_generator():
    if not (GENERATOR / "bin" / "openapi-python-client").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", GENERATOR], check=True)
        install = ["-m", "pip", "--quiet", "--quiet", "install", "openapi-python-client==0.29.1"]
        subprocess.run([GENERATOR / "bin" / "python", *install], check=True)


def main():
    install_generator()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = {"home": folder / "library", "database_url": "", "model": "none"}
        with Library(**settings) as lib:
            lib.add(FUNCTION)
            token = lib.create_token("app", "caller")
            (folder / "functions.json").write_text(json.dumps(lib.openapi()))
        server = Process(stack, "serve", **settings)

        environment = {
            "PATH": f"{GENERATOR / 'bin'}{os.pathsep}{os.defpath}",
            "URL": f"http://127.0.0.1:{server.port}",
            "TOKEN": token,
        }
        generate = "generate --path functions.json --meta none --output-path generated --fail-on-warning"
        subprocess.run(["openapi-python-client", *generate.split()], cwd=folder, env=environment, check=True)
        printed = subprocess.check_output(["python", "-c", PROGRAM], cwd=folder, env=environment)
    answers = json.loads(printed)
    print(f"The generated client got {answers}, and should get {EXPECTED}.")
    return answers != EXPECTED


if __name__ == "__main__":
    sys.exit(main())
