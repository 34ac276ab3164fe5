"""What the benchmarks with a language model share: options, data, libraries, and a file of replies."""

import argparse
import atexit
import functools
import hashlib
import json
import os
import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

from functionz import Library
from functionz.errors import InvalidInput
from functionz.llm.client import ModelClient
from functionz.llm.replies import Reply

# A slow machine must not change a result, so time is no limit here. Calls and tokens are, as for any user.
PATIENCE = {"request_seconds": 86_400, "model_timeout": 86_400}
# How often each prompt has been sent. Clearing it gives the next request the same luck as an earlier one.
SENT = Counter()


def options(description, size=None):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="the data folder; docs/benchmarks.md gives its layout")
    parser.add_argument("--size", type=int, default=size, help="how many rows to use")
    parser.add_argument("--skip", type=int, default=0, help="how many rows to pass over first")
    parser.add_argument(
        "--replies", type=Path, help="keep the model's replies here, so that a run can resume"
    )
    given = parser.parse_args()
    keep_replies(given.replies or Path(os.devnull))
    return given


def all_rows(given, name):
    lines = (given.folder / name).read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines if line.strip()]


def chosen(given, items):
    return items[given.skip :][: given.size]


def rows(given, name):
    return chosen(given, all_rows(given, name))


def spread_rows(given, name):
    """Rows at even intervals, for a file that is sorted by kind. `--skip` shifts them all."""
    items = all_rows(given, name)
    size = min(given.size, len(items))
    return [items[(index * len(items) // size + given.skip) % len(items)] for index in range(size)]


@contextmanager
def library(**settings):
    """An empty one. FUNCTIONZ_MODEL chooses the model, as ever."""
    with tempfile.TemporaryDirectory() as home, Library(home, database_url="", **PATIENCE, **settings) as lib:
        yield lib


def share_model():
    """Load the model once for all libraries, rather than once for each."""
    connect, first = ModelClient.connect, {}

    def shared(client, *arguments, **more):
        return connect(first.setdefault("client", ModelClient(client._settings)), *arguments, **more)

    ModelClient.connect = shared


def keep_replies(path):
    """The n-th time that a run sends a prompt, it gets the n-th reply on file, or else a new one."""
    complete, kept, sent = ModelClient.complete, defaultdict(list), SENT
    for line in path.read_text("utf-8").splitlines() if path.exists() else ():
        key, reply = json.loads(line)
        kept[key].append(Reply(**reply))

    def remembering(client, endpoint, messages, *, deadline, **settings):
        asked = [endpoint.name, messages, sorted(item for item in settings.items() if item[1])]
        key = hashlib.sha256(json.dumps(asked).encode()).hexdigest()
        place = sent[key]
        sent[key] += bool(settings["temperature"])
        if place == len(kept[key]):
            kept[key].append(complete(client, endpoint, messages, deadline=deadline, **settings))
            with path.open("a") as file:
                print(json.dumps([key, asdict(kept[key][-1])]), file=file)
        return kept[key][place]

    ModelClient.complete = remembering


@functools.cache
def judge():
    """A library without a model, in whose sandbox solutions and answers are run."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(library(model="none"))


def passes(source, entry, examples):
    """Whether the code gives all the results, in the sandbox. Adding a version runs its examples."""
    try:
        return not judge().add(source, name=entry, examples=examples, force=True, timeout=10).warnings
    except InvalidInput:
        return False


def share(part, whole, decimals=0):
    return f"{part} of {whole} ({part / max(whole, 1):.{decimals}%})"


def quiet(step):
    """For `on_step`."""
