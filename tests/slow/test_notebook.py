"""In a real Jupyter kernel."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.scripted_model import fenced
from tests.support.sources import TO_FAHRENHEIT

# In a process of its own, because the client leaves event loops and sockets for the collector.
DRIVER = """
import json, sys
from jupyter_client.manager import start_new_kernel

manager, client = start_new_kernel(kernel_name="python3")
try:
    for cell in json.load(sys.stdin):
        shown = []
        reply = client.execute_interactive(cell, timeout=90, output_hook=lambda m: shown.append(m["content"]))
        assert reply["content"]["status"] == "ok", reply["content"]
        print(json.dumps(next((content["data"] for content in shown if "data" in content), {})))
finally:
    manager.shutdown_kernel(now=True)
"""
CELLS = [
    "import math\nfrom dataclasses import dataclass\nfrom functionz import Library\nlib = Library()",
    "PLACES = 1\n@dataclass\nclass Circle:\n    radius: float\ndef tidy(x):\n    return round(x, PLACES)",
    "@lib.function\ndef area(shape: Circle):\n    return tidy(math.pi * shape.radius ** 2)\narea(Circle(2))",
    "@lib.function\ndef area(shape: Circle):\n    return 0\nlib.get('area')",
    "lib.request('Convert 37 C to F', ['100 -> 212'])",
    "lib.functions()",
]


@pytest.mark.long
def test_the_decorator_and_requests_work_and_display(model, tmp_path):
    model.says(fenced(TO_FAHRENHEIT.replace("Convert", "<script>")))
    environment = {**os.environ, "IPYTHONDIR": str(tmp_path), "JUPYTER_DATA_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", DRIVER],
        input=json.dumps(CELLS),
        capture_output=True,
        text=True,
        env=environment,
    )
    assert done.returncode == 0, done.stderr
    _, _, area, version, request, functions = map(json.loads, done.stdout.splitlines())
    assert (area["text/plain"], version["text/plain"]) == ("12.6", "<area@2, active: area(shape: Circle)>")
    assert "generated to_fahrenheit@1, preview, not approved: 98.6" in request["text/plain"]
    for shown in ("&lt;script&gt;", "pass  to_fahrenheit(100) gives 212.0", "lib.approve("):
        assert shown in request["text/html"]
    assert "<to_fahrenheit@1, draft" in functions["text/plain"]
