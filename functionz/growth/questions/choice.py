"""Chooses the inputs of a question: first those that are in dispute, and then those that say the most."""

import math
from collections.abc import Sequence
from dataclasses import replace

from functionz import limits
from functionz.definitions.arguments import by_name
from functionz.definitions.definition import Definition
from functionz.engine.attempts import Attempt
from functionz.growth.arguments.file_parameters import place_files
from functionz.growth.bench import Bench, Subject
from functionz.growth.checks.candidates import Candidate
from functionz.growth.checks.comparison import comparison_inputs
from functionz.growth.checks.evidence import echoes_an_argument
from functionz.growth.checks.hard_coded_answers import ignored_argument
from functionz.growth.checks.samples import sample_inputs
from functionz.growth.context import RequestContext
from functionz.growth.questions.small_edits import small_edits
from functionz.records.requests import Question
from functionz.store.versions import StoredVersion
from functionz.values.examples import Example, without_calls_of
from functionz.values.json_form import dumps

ABOUT_NEW_CODE = "Are these results right?"
"""The text of a question about a draft."""

# What an input is worth, in bits. Ruling out a rival is worth more than anything else.
_BITS_PER_RIVAL = 10.0
# A result that is one of the arguments, or empty, is what many a wrong reading gives too.
_BITS_FOR_A_DULL_RESULT = -1.0
# An input that looks like the requester's own is preferred to a generated one, unless that says much more.
_BITS_FOR_A_FAMILIAR_INPUT = 2.0
_MAX_BITS_FOR_A_RARE_RESULT = 3.0
# Nobody checks a longer call or result by eye, unless it is no longer than their own examples.
_READABLE_CHARS = 200
_EDITS_OF_AN_IGNORED_ARGUMENT = 2


def question_about_stored(
    context: RequestContext, version: StoredVersion, rivals: Sequence[StoredVersion]
) -> Question | None:
    """Return a question that shows whether a stored function serves, if it can be run on something new."""
    if not version.active and not context.caller.can("preview"):
        return None
    examples = context.request.examples
    disputed = []
    if context.bench.files and not examples:
        arguments = context.request.arguments or {}
        unplaced_files = [name for name in context.bench.files if name not in arguments.values()]
        disputed.append(
            Example(kwargs=place_files(version.definition, unplaced_files, arguments) | arguments)
        )
    shown = choose_examples(context.bench, version, rivals, examples, disputed)
    return question_naming(version, shown) if shown else None


def question_naming(version: StoredVersion, examples: list[Example]) -> Question:
    """Return the question whether a stored function, which gives these results, is the one that is wanted."""
    text = f"Is {version.name} what you want? It gives these results."
    return Question(text, examples, version.name, version.number)


def examples_to_ask_about(context: RequestContext, candidate: Candidate) -> list[Example]:
    """Return what new code gives on the inputs that would settle the doubt about it. With no doubt there are none."""
    if candidate.is_verified or not candidate.can_run or not context.caller.can("preview"):
        return []
    requirements = candidate.requirements
    disputed = [attempt.example for attempt in (*candidate.failed_tests, *candidate.contradicted)]
    disputed += [*candidate.disputed, *requirements.real_inputs]
    if requirements.arguments and not requirements.real_inputs:
        disputed.append(Example(kwargs=dict(requirements.arguments)))
    passed = candidate.passed_examples
    known = [example for example in passed if not example.is_guess]
    disputed += _edits_of_ignored_argument(candidate.definition, known)
    guesses = [example for example in passed if example.is_guess]
    rivals = [*candidate.rivals, *candidate.requirements.differs_from]
    return choose_examples(context.bench, candidate.trial, rivals, known, disputed, guesses)


def _edits_of_ignored_argument(definition: Definition, examples: Sequence[Example]) -> list[Example]:
    """Return calls that differ from the first example in an argument that the code never reads, if there is one."""
    parameter = ignored_argument(definition, examples[:1])
    if parameter is None:
        return []

    def value_in(call: Example) -> object:
        return by_name(definition, call.args, call.kwargs)[parameter]

    edits = [call for call in small_edits(examples[:1]) if value_in(call) != value_in(examples[0])]
    return edits[:_EDITS_OF_AN_IGNORED_ARGUMENT]


def choose_examples(
    bench: Bench,
    leader: Subject,
    rivals: Sequence[Subject],
    known: Sequence[Example],
    disputed: Sequence[Example] = (),
    guesses: Sequence[Example] = (),
) -> list[Example]:
    """Return a few inputs, each with what the leader gives for it.

    `known` have results that a person has stated, and are not asked again. `disputed` are asked first. `guesses` are
    further inputs that suit the function.
    """
    known_keys = {example.key for example in known}
    chosen = []
    for example in _distinct(without_calls_of(disputed, known), known_keys)[: limits.QUESTION_EXAMPLES]:
        attempt = bench.run(leader, example)
        if not attempt.error or attempt.raised_class:
            chosen.append(attempt)

    seeds = [*known, *guesses, *disputed]
    familiar = [*small_edits(seeds), *seeds, *leader.definition.examples]
    options = []
    # A file cannot be varied, and code with grants would find no response for a made-up argument.
    if not bench.files and leader.definition.harmless:
        inputs = [*familiar, *_generated_inputs(bench, leader, rivals, seeds)]
        taken_keys = known_keys | {example.key for example in disputed}
        options = _options(bench, leader, _distinct(inputs, taken_keys), seeds)

    familiar_keys = {example.key for example in familiar}
    all_results = [option.as_example() for option in options]
    while options and len(chosen) < limits.QUESTION_EXAMPLES:
        unsplit = [rival for rival in rivals if not any(_splits(bench, attempt, rival) for attempt in chosen)]
        seen = [attempt.as_example() for attempt in chosen]
        worths = [
            _worth(bench, option, unsplit, seen, all_results)
            + _BITS_FOR_A_FAMILIAR_INPUT * (option.example.key in familiar_keys)
            for option in options
        ]
        chosen.append(options.pop(worths.index(max(worths))))
    return [replace(attempt.as_example(), given_by=None) for attempt in chosen]


def _generated_inputs(
    bench: Bench, leader: Subject, rivals: Sequence[Subject], seeds: Sequence[Example]
) -> list[Example]:
    inputs = sample_inputs(leader.definition, seeds, signed=False)
    for rival in rivals:
        inputs += comparison_inputs(bench, leader, rival, seeds, signed=False)
    return inputs


def _distinct(examples: Sequence[Example], taken_keys: set[str]) -> list[Example]:
    by_key: dict[str, Example] = {}
    for example in examples:
        if example.key not in taken_keys:
            by_key.setdefault(example.key, example)
    return list(by_key.values())


def _options(
    bench: Bench, leader: Subject, inputs: Sequence[Example], seeds: Sequence[Example]
) -> list[Attempt]:
    """Run the leader on the inputs, and keep the runs that give a result which a person can check."""
    longest = max([_READABLE_CHARS, *(2 * _length(seed) for seed in seeds)])
    attempts = [bench.run_sample(leader, example) for example in inputs]
    return [attempt for attempt in attempts if not attempt.error and _length(attempt.as_example()) <= longest]


def _length(example: Example) -> int:
    return len(example.key) + len(dumps(example.result))


def _splits(bench: Bench, attempt: Attempt, rival: Subject) -> bool:
    """Return whether the rival does something else on this input, so that the answer rules one of them out."""
    return not bench.run_sample(rival, attempt.as_example()).passed


def _worth(
    bench: Bench, option: Attempt, rivals: Sequence[Subject], seen: list[Example], all_results: list[Example]
) -> float:
    """Return how much an answer about this input would tell, in bits."""
    example = option.as_example()
    bits = _BITS_PER_RIVAL * sum(_splits(bench, option, rival) for rival in rivals)
    # A wrong function is the less likely to give the same result, the rarer that result is.
    share = sum(example.has_same_outcome(other) for other in all_results) / len(all_results)
    repeats = sum(example.has_same_outcome(other) for other in seen)
    bits += min(-math.log2(share), _MAX_BITS_FOR_A_RARE_RESULT) / (1 + repeats)
    if echoes_an_argument(example) or example.result in ("", [], {}, None):
        bits += _BITS_FOR_A_DULL_RESULT
    return bits
