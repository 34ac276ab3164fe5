"""Both writers with a large model: on the same 20 tasks, and the `tools` writer on ten related requests in a row.

Set FUNCTIONZ_MODEL to a provider's model, or to the one that relay.py prints. The tasks run side by side.
"""

import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import exercism
import harness
import requester
import writer_tasks

from functionz.errors import FunctionzError
from functionz.values.examples import is_same_result, read_examples

WRITERS = ("guided", "tools")
MAX_TRIES_BY_THE_REVIEWER = 3


@dataclass
class Outcome:
    right: bool
    verified: bool
    asked: bool
    calls: int
    tokens: int

    @classmethod
    def of(cls, right, *requests):
        """The verdict is the first request's. The spending includes the repairs that followed it."""
        calls = sum(request.model_calls for request in requests)
        tokens = sum(request.tokens for request in requests)
        return cls(right, requests[0].verified, requests[0].question is not None, calls, tokens)


def by_examples(text, examples, shown, lib):
    request = lib.request(text, examples[:shown], {}, on_step=harness.quiet)
    return Outcome.of(requester.is_right(request, examples), request)


def about_a_file(name, text, make, lib):
    """It is right if it gives the true result for the request's file, and for another of the same kind."""
    request = lib.request(text, files=[(name, make(0)[0])], on_step=harness.quiet)
    right = False
    if request.function and request.execution_id:
        (parameter,) = (parameter for parameter, value in request.arguments.items() if value == name)
        with suppress(FunctionzError):
            right = all(
                is_same_result(
                    lib.run(request.function, files={parameter: (name, data)}, preview=True).result, truth
                )
                for data, truth in map(make, (0, 1))
            )
    return Outcome.of(right, request)


def against_an_api(name, text, description, answer, truth, calls, lib):
    """A reviewer tries the draft on the first call until it succeeds, and approves it. Then all calls must be right."""
    with writer_tasks.api_server(answer) as host:
        lib.set_secret("api_key", writer_tasks.KEY)
        doc = (name, description.replace("ORIGIN", f"http://{host}").encode())
        grants = {"network": [host], "secrets": ["api_key"]}
        requests = [lib.request(text, None, calls[0], docs=[doc], **grants, on_step=harness.quiet)]
        function = requests[0].function
        right = False
        with suppress(FunctionzError):
            for _ in range(MAX_TRIES_BY_THE_REVIEWER if function else 0):
                tried = lib.try_draft(function, calls[0], keep=True, on_step=harness.quiet)
                if tried.error is None:
                    lib.approve(function)
                    right = all(is_same_result(lib.call(function, call), truth(**call)) for call in calls)
                if tried.repair is None:
                    break
                requests.append(tried.repair)
    return Outcome.of(right, *requests)


def tasks_by_label(given):
    tasks = {}
    for row in harness.spread_rows(given, "exercism/tasks.jsonl"):
        examples = exercism.with_shown_first(row["examples"])
        tasks[f"exercism {row['id']}"] = partial(by_examples, row["text"], examples, exercism.SHOWN)
    for row in harness.spread_rows(given, "tde/tasks.jsonl"):
        tasks[f"tde {row['text'][:40]}"] = partial(by_examples, row["text"], row["examples"], 3)
    for name, task in writer_tasks.FILES.items():
        tasks[f"file {name}"] = partial(about_a_file, name, *task)
    for name, task in writer_tasks.APIS.items():
        tasks[f"api {name}"] = partial(against_an_api, name, *task)
    return tasks


def run_task(writer, label, task):
    with harness.library(writer=writer) as lib:
        outcome = task(lib)
    print(writer, label, outcome, file=sys.stderr, flush=True)
    return outcome


def run_series():
    """Return how many are right, how many of the later ones use an earlier function, and the duplicates stored."""
    right = 0
    uses_earlier = 0
    earlier_names = set()
    with harness.library(writer="tools") as lib:
        for text, examples, helpers in writer_tasks.SERIES:
            request = lib.request(text, examples[:2], {}, on_step=harness.quiet)
            if request.function is None:
                print("series", text, request.error, file=sys.stderr, flush=True)
                continue
            lib.approve(request.function, request.version)
            function = lib.get(request.function)
            used = earlier_names & {function.name, *map(str, function.dependencies)}
            is_right = all(gives(lib, function, example) for example in read_examples(examples))
            right += is_right
            uses_earlier += bool(helpers and used)
            earlier_names.add(function.name)
            summary = (
                f"{request.outcome} {function.name}@{function.version}, right {is_right}, uses {sorted(used)}"
            )
            print("series", summary, f"{request.model_calls} calls", file=sys.stderr, flush=True)
        duplicates = [proposal for proposal in lib.tidy() if proposal.action == "merge"]
    return right, uses_earlier, len(duplicates)


def gives(lib, function, example):
    arguments = dict(zip(function.input_schema["properties"], example.args, strict=False))
    with suppress(FunctionzError):
        return is_same_result(lib.call(function.name, arguments), example.result)
    return False


def report(writer, outcomes):
    verified = [outcome for outcome in outcomes if outcome.verified]
    verified_and_right = sum(outcome.right for outcome in verified)
    calls = [outcome.calls for outcome in outcomes]
    right = sum(outcome.right for outcome in outcomes)
    print(
        f"{writer}: right {harness.share(right, len(outcomes))}, verified and right {verified_and_right}, "
        f"verified and wrong {len(verified) - verified_and_right}, asks {sum(one.asked for one in outcomes)}, "
        f"calls {sum(calls)} (median {statistics.median(calls):g}), tokens {sum(one.tokens for one in outcomes):,}"
    )
    return (
        right >= 0.85 * len(outcomes)
        and verified_and_right == len(verified)
        and statistics.median(calls) <= 6
    )


def main():
    tasks = tasks_by_label(harness.options(__doc__, 8))
    harness.judge()
    with ThreadPoolExecutor(len(WRITERS) * len(tasks) + 1) as pool:
        series = pool.submit(run_series)
        runs = {
            writer: [pool.submit(run_task, writer, label, task) for label, task in tasks.items()]
            for writer in WRITERS
        }
    targets_met = {writer: report(writer, [run.result() for run in runs[writer]]) for writer in WRITERS}
    right, uses_earlier, duplicates = series.result()
    could_use = sum(bool(helpers) for _, _, helpers in writer_tasks.SERIES)
    print(
        f"series: right {harness.share(right, len(writer_tasks.SERIES))}, reuse or build on an earlier function "
        f"{harness.share(uses_earlier, could_use)}, duplicates stored {duplicates}"
    )
    return not (targets_met["tools"] and uses_earlier == could_use and duplicates == 0)


if __name__ == "__main__":
    sys.exit(main())
