"""The tutorial works as it is written, with nothing scripted: the embedded model, the embedder and the sandbox."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from functionz import Library
from tests.support.paths import ROOT

END_OF_STEP = "-- end of step --"
# The model chooses these. The page shows the names from one run, and says that the reader's may differ.
SHOWN_FUNCTION = "celsius_to_fahrenheit"
SHOWN_PARAMETER = "celsius"


def read_steps():
    """Each shell block of the page, with the output that the page shows for it."""
    page = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    steps = []
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", page, re.S | re.M):
        assert language in ("sh", "text"), f"A block of {language!r} would be neither run nor checked."
        if language == "sh":
            steps.append((block, []))
        else:
            steps[-1][1].extend(block.splitlines())
    return steps


@contextmanager
def terminal(folder):
    """Yields a function that runs commands in one bash, and returns what they print. Any failure ends bash."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with subprocess.Popen(
        ["bash", "-euo", "pipefail"],
        cwd=folder,
        env={**os.environ, "PATH": path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
    ) as bash:

        def run(commands):
            # A server in the background prints to a file, so the output ends when bash does.
            bash.stdin.write(f"{{\n{commands}\n}} </dev/null\necho\necho '{END_OF_STEP}'\n")
            bash.stdin.flush()
            printed = ""
            for line in bash.stdout:
                if line.strip() == END_OF_STEP:
                    return printed
                printed += line
            pytest.fail(f"These commands failed:\n{commands}\n{printed}")

        try:
            yield run
        finally:
            # After a failure, the tutorial's server may still be running.
            with suppress(ProcessLookupError):
                os.killpg(bash.pid, signal.SIGKILL)


def comparable(line):
    """The line without its alignment, and with 68.0 and 68.00000000000001 both written as 68."""
    line = re.sub(r"\b\d+\.\d+(?![\d.])", lambda number: f"{float(number[0]):g}", line)
    return " ".join(line.split())


def check_output(shown, printed, function, parameter):
    """Each line that the page shows must have been printed, in that order. An ellipsis stands for any text."""
    remaining = map(comparable, printed.splitlines())
    for line in shown:
        if line.strip() in ("", "…"):
            continue
        chosen = line.replace(SHOWN_FUNCTION, function)
        pattern = ".*".join(map(re.escape, comparable(chosen).split("…")))
        # Other functions have a parameter of this name too, so either name will do.
        pattern = re.sub(rf"\b{SHOWN_PARAMETER}\b", f"(?:{SHOWN_PARAMETER}|{parameter})", pattern)
        assert any(re.fullmatch(pattern, one) for one in remaining), f"{line!r} is not in:\n{printed}"


def check_dashboard(sign_in_link):
    with httpx.Client(follow_redirects=True, trust_env=False) as browser:
        overview = browser.get(sign_in_link)
        assert overview.status_code == 200
        for page in ("Library", "Graph", "Executions"):
            path = re.search(rf'href="([^"]+)"[^>]*>{page}<', overview.text)[1]
            assert "weather_report" in browser.get(overview.url.join(path)).text


@pytest.mark.real_model
@pytest.mark.timeout(1200)  # On a new machine this includes the download.
@pytest.mark.parametrize("writes_another", [False, pytest.param(True, marks=pytest.mark.long)])
def test_the_tutorial_and_further_requests_on_its_library(tmp_path, monkeypatch, model, writes_another):
    monkeypatch.delenv("FUNCTIONZ_MODEL")
    monkeypatch.delenv("FUNCTIONZ_MODEL_BASE_URL")
    monkeypatch.delenv("FUNCTIONZ_EMBEDDING_RUNTIME")
    (install, _), *steps = read_steps()
    assert install.endswith("pip install .\n")  # The packaging tests cover installing.

    outputs = []
    with terminal(tmp_path) as run:
        for commands, _ in steps:
            outputs.append(run(commands))
            if link := re.search(r"http://\S+/sign-in\S+", outputs[-1]):
                check_dashboard(link[0])
        function, parameter = run('echo "$NAME $PARAM"').split()
    for (_, shown), printed in zip(steps, outputs, strict=True):
        check_output(shown, printed, function, parameter)

    # The embedded model's prompts must not go to a proxy. The scripted server plays one, and answers 400.
    monkeypatch.setenv("HTTP_PROXY", model.url.removesuffix("/v1"))
    for variable in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(variable, raising=False)
    # ONNX Runtime gives the same vectors as torch, and takes seconds less to import.
    with Library(tmp_path / "functionz-tutorial" / "library", embedding_runtime="onnx") as lib:
        _, first = lib.requests()
        assert (first.outcome, first.approved, first.evidence) == ("generated", False, "examples")
        assert (first.function, first.result) == (function, pytest.approx(98.6))
        assert first.model.startswith("local:")

        again = lib.request("What is 20 centigrade in °F?", ["50 -> 122", "5 -> 41"])
        assert (again.function, again.result, again.model_calls) == (function, pytest.approx(68), 0)
        if writes_another:
            opposite = lib.request("Convert 212 degrees Fahrenheit to Celsius", ["50 -> 10", "5 -> -15"])
            assert (opposite.outcome, opposite.result) == ("generated", pytest.approx(100))
            found = {hit.name for hit in lib.search("temperature")}
            assert found == {function, opposite.function, "weather_report"}
