"""Multi-step tasks: the agent in both modes, beside smolagents' two agents on the same model and tools."""

import argparse
import json
import re
import sys
from contextlib import suppress
from pathlib import Path

import smolagents
from agent_tasks import TASKS, TOOLS
from harness import library, quiet

from functionz.library import runtime_of
from functionz.llm import embedded_model

# A round of code makes several calls.
ROUNDS = {"tools": 5, "code": 3}
REPLY_TOKENS = 200
# smolagents' prompts alone would fill most of the usual context. Our agent's history is no longer for it.
embedded_model.CONTEXT_TOKENS = 8192


def ours(mode):
    def solve(lib, task):
        run = lib.agent(task, mode=mode, rounds=ROUNDS[mode], on_step=quiet)
        return run.result, run.model_calls, run.tokens

    return solve


class Counting(smolagents.LiteLLMModel):
    calls = tokens = 0

    def generate(self, *arguments, **options):
        reply = super().generate(*arguments, **options)
        self.calls, self.tokens = self.calls + 1, self.tokens + reply.token_usage.total_tokens
        return reply


def theirs(kind, mode):
    def solve(lib, task):
        endpoint = runtime_of(lib).model().connect(quiet)
        address = {"api_base": endpoint.base_url, "api_key": endpoint.api_key, "timeout": 86_400}
        model = Counting(endpoint.litellm_name, **address, temperature=0, max_tokens=REPLY_TOKENS)
        tools = [smolagents.tool(function) for function in lib.tools("python")]
        answer = None
        with suppress(smolagents.AgentError):
            answer = kind(tools, model, max_steps=ROUNDS[mode], verbosity_level=-1).run(task)
        return answer, model.calls, model.tokens

    return solve


AGENTS = {
    "functionz, tools": ours("tools"),
    "smolagents, ToolCallingAgent": theirs(smolagents.ToolCallingAgent, "tools"),
    "functionz, code": ours("code"),
    "smolagents, CodeAgent": theirs(smolagents.CodeAgent, "code"),
}


def is_right(answer, wanted):
    numbers = {float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*(?:\.\d+)?", answer)}
    return all(
        part.lower() in answer.lower() if isinstance(part, str) else part in numbers for part in wanted
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, help="keep each outcome here, so that a run can resume")
    parser.add_argument("--only", default="", help="the agents whose names hold this")
    given = parser.parse_args()
    kept = given.results.read_text().splitlines() if given.results and given.results.exists() else ()
    outcomes = {(name, task): rest for name, task, *rest in map(json.loads, kept)}
    totals = {}
    with library() as lib:
        lib.add_all(TOOLS)
        for name in (name for name in AGENTS if given.only in name):
            for task in (task for task in TASKS if (name, task) not in outcomes):
                answer, *spent = AGENTS[name](lib, task)
                outcomes[name, task] = [str(answer), *spent]
                print(line := json.dumps([name, task, str(answer), *spent]), file=sys.stderr)
                if given.results:
                    with given.results.open("a") as file:
                        print(line, file=file)
            answers, rounds, tokens = zip(*(outcomes[name, task] for task in TASKS), strict=True)
            totals[name] = sum(map(is_right, answers, TASKS.values())), sum(rounds), sum(tokens)
    for name, (solved, rounds, tokens) in totals.items():
        print(f"{name:<30} {solved:>2} of {len(TASKS)} solved {rounds:>4} rounds {tokens:>9,} tokens")
    names = list(AGENTS)
    pairs = [(totals[a], totals[b]) for a, b in (names[:2], names[2:]) if a in totals and b in totals]
    return any(mine[0] < peer[0] or mine[2] >= peer[2] for mine, peer in pairs)


if __name__ == "__main__":
    sys.exit(main())
