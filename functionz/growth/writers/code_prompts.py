"""Builds the prompts that ask for one function."""

from collections.abc import Mapping
from dataclasses import dataclass

from functionz.growth.adapters.cores import Core
from functionz.growth.adapters.example_types import argument_types, result_type
from functionz.growth.prompt_templates import render, with_correction
from functionz.growth.requirements import Requirements
from functionz.growth.writers.completions import core_of
from functionz.llm.replies import Message
from functionz.values.examples import Example

_SHOWN_EXAMPLES = 4


@dataclass(frozen=True, slots=True)
class CodePrompt:
    """A prompt for the whole function, or for its core."""

    messages: list[Message]
    core: Core | None

    def with_fault(self, *, reply: str, fault: str) -> "CodePrompt":
        """Return the prompt followed by a reply, what is wrong with that, and the order to try again."""
        messages = with_correction(
            self.messages, reply=reply, problem=fault, instruction="Write the function again."
        )
        return CodePrompt(messages, self.core)

    def for_another_try(self, number: int) -> "CodePrompt":
        """Return the prompt with a last line that sets it apart from the same prompt of an earlier try."""
        *earlier, last = self.messages
        line = f"This is independent try {number}. Think it through afresh, and use another approach if there is one."
        return CodePrompt([*earlier, {**last, "content": f"{last['content']}\n{line}"}], self.core)


def code_prompts(
    requirements: Requirements, docs: Mapping[str, str], packages: list[str]
) -> list[CodePrompt]:
    """Return the ways to ask for the function, the likelier first: for its core if it has one, and for all of it."""
    prompts = [_prompt(requirements, docs, packages, core=None)]
    core = core_of(requirements)
    # An example that raises is about the whole function.
    if core and core.differs and len(core.examples) == len(requirements.examples):
        prompts.insert(0, _prompt(requirements, docs, packages, core))
    return prompts


def shown_examples(examples: list[Example]) -> list[Example]:
    """Return the few examples that a prompt shows. One that raises is among them, if there is any."""
    shown = examples[:_SHOWN_EXAMPLES]
    raising = [example for example in examples if example.raises]
    if raising and raising[0] not in shown:
        shown[-1] = raising[0]
    return shown


def _prompt(
    requirements: Requirements, docs: Mapping[str, str], packages: list[str], core: Core | None
) -> CodePrompt:
    examples = core.examples if core else list(requirements.examples)
    types = argument_types(examples) if examples else []
    returns = result_type(examples)
    parameters = list(requirements.arguments or ())
    if not parameters and examples and not examples[0].args:
        parameters = list(examples[0].kwargs)
    messages = render(
        "fix" if requirements.base else "write",
        need=requirements,
        docs=docs,
        # A core has other parameters than the whole function.
        asks_for_arguments=requirements.asks_for_arguments and core is None,
        examples=shown_examples(examples),
        parameters=parameters,
        argument_types=types,
        result_type=returns,
        # Text is what a model mistakes. To call the 100 of an example an int would only keep it from taking 37.5.
        has_text=any("str" in annotation for annotation in (*types, returns)),
        packages=packages,
    )
    return CodePrompt(messages, core)
