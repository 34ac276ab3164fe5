"""Has the model write tests for a function, with no sight of its code."""

from dataclasses import replace

from functionz import limits
from functionz.definitions.definition import Definition
from functionz.errors import BadReply
from functionz.growth.adapters.result_formats import is_number
from functionz.growth.context import RequestContext
from functionz.growth.model_replies import read_tests
from functionz.growth.prompt_templates import render
from functionz.growth.requirements import Requirements
from functionz.growth.writers.code_prompts import shown_examples
from functionz.llm.replies import Message
from functionz.values.examples import THE_MODEL, Example, given_by

# As many as one question can put to the requester, if the code fails them all.
_KEPT_TESTS = limits.QUESTION_EXAMPLES
_REPLY_TOKENS = 250
_KEPT_THOROUGH_TESTS = 10
_THOROUGH_REPLY_TOKENS = 2000
_EXAMPLES_FOR_THOROUGH_TESTS = 20


def ask_for_tests(
    context: RequestContext, requirements: Requirements, definition: Definition
) -> list[Example]:
    """Ask for three tests, from the words and the parameters alone. Even the name would pass on a misreading."""
    examples = shown_examples(list(requirements.examples))
    docs = context.request.doc_excerpts
    prompt = render("tests", need=requirements, examples=examples, parameters=definition.required, docs=docs)
    return _tests_from(context, requirements, definition, prompt, _REPLY_TOKENS)[:_KEPT_TESTS]


def ask_for_thorough_tests(
    context: RequestContext, requirements: Requirements, definition: Definition
) -> list[Example]:
    """Do as `ask_for_tests` does, with a strong model, which can write a test for each rule."""
    parameters = [
        parameter.name if parameter.name in definition.required else f"{parameter.name} (optional)"
        for parameter in definition.parameters
    ]
    prompt = render(
        "thorough_tests",
        need=requirements,
        examples=requirements.examples[:_EXAMPLES_FOR_THOROUGH_TESTS],
        parameters=parameters,
        docs=context.request.doc_excerpts,
    )
    return _tests_from(context, requirements, definition, prompt, _THOROUGH_REPLY_TOKENS)[
        :_KEPT_THOROUGH_TESTS
    ]


def _tests_from(
    context: RequestContext,
    requirements: Requirements,
    definition: Definition,
    prompt: list[Message],
    max_tokens: int,
) -> list[Example]:
    """Return the tests that the model writes for the prompt.

    The examples outrank the tests. So one is dropped if it has an example's arguments, or a result of another type.
    """
    context.add_step("test", f"Asking for tests of {definition.name}.")
    try:
        _, tests = context.ask_and_parse(
            "tests", prompt, max_tokens=max_tokens, parse=read_tests, reads_lines=True
        )
    except BadReply as error:
        context.add_step("test", str(error))
        return []
    examples = list(requirements.examples)
    tests = [_by_position(test, definition.required) for test in tests]
    given_calls = {_by_position(example, definition.required).key for example in examples}
    new_tests = [test for test in tests if test.key not in given_calls and _has_type_of(test, examples)]
    return given_by(new_tests, THE_MODEL)


def _has_type_of(test: Example, examples: list[Example]) -> bool:
    """Return whether the test's result is of the same kind as an example's. Any function may return None."""
    results = [example.result for example in examples if example.result is not None]
    if not results or test.result is None:
        return True
    if is_number(test.result):
        return any(map(is_number, results))
    return any(type(test.result) is type(result) for result in results)


def _by_position(test: Example, parameters: list[str]) -> Example:
    """Return the test with its arguments by position, since other code has other names for the same parameters."""
    remaining = parameters[len(test.args) :]
    if test.kwargs.keys() != set(remaining):
        return test
    moved = [test.kwargs[name] for name in remaining]
    return replace(test, args=[*test.args, *moved], kwargs={})
