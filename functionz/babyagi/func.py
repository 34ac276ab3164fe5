"""BabyAGI's `func`, over a library and with its rights. Parameters are named as they are there."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from functionz import limits
from functionz.babyagi.backend import Backend
from functionz.babyagi.builtin_names import BUILT_IN, IN_THE_PACK, REPLACED, without_controls
from functionz.babyagi.func_queries import Reader
from functionz.babyagi.registration import Registration, add_from_the_pack, register, regranted, revised
from functionz.definitions.babyagi_option import Declared
from functionz.engine.runs import RunOptions
from functionz.errors import Forbidden, FunctionzError, InvalidArguments, NotFound
from functionz.records.executions import Result
from functionz.records.functions import Change
from functionz.records.requests import Request, Step
from functionz.requests.forms import for_agent
from functionz.telemetry import report_loading
from functionz.values import inputs
from functionz.values.calls import Call
from functionz.values.display import brief
from functionz.values.json_form import Json

# BabyAGI takes these, and here they are read from the code.
_PARAMETERS = ("input_parameters", "output_parameters")


class Func(Reader):
    _adds_drafts = False

    def __init__(self, backend: Backend):
        super().__init__(backend)
        self.last_change: Change | None = None

    def _step(self, step: Step) -> None:
        """Told of each step of a request."""

    def _changed(self, change: Change) -> None:
        self.last_change = change

    def _ran(self, name: str, call: Call) -> Result:
        return self._backend.engine.run(self._backend.caller, name, call, RunOptions())

    def apply(self, method: str, args: Any, kwargs: dict[str, Any]) -> Any:
        """Call a method with arguments that came from outside."""
        target: Callable[..., Any] = getattr(self, method)
        try:
            inspect.signature(target).bind(*args, **kwargs)
        except TypeError as error:
            raise InvalidArguments(f"Wrong arguments for {method}: {error}.") from None
        return target(*args, **kwargs)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """A stored function, or one of BabyAGI's own."""
        kwargs = without_controls(kwargs)
        if not isinstance(name, str):
            raise InvalidArguments(f"A function's name is text, not {brief(name, 60)}.")
        if name in BUILT_IN:
            return self.apply(BUILT_IN[name], args, kwargs)
        add_from_the_pack(self._backend, [name])
        try:
            return self._ran(name, Call(kwargs, args)).result
        except NotFound as error:
            if name in IN_THE_PACK:
                error.args = (f"An admin adds {name} with: functionz add --pack babyagi",)
            elif name in REPLACED:
                error.args = (f"There is no {name} here. Its place is taken by {REPLACED[name]}.",)
            raise

    def execute_function(self, function_name: str, *args: Any, **kwargs: Any) -> Any:
        return self.call(function_name, *args, **kwargs)

    # Changing functions

    def _register(self, wanted: Registration) -> None:
        self._changed(register(self._backend, wanted, self._adds_drafts))

    def add_function(
        self,
        name: str,
        metadata: Json = None,
        code: str | None = None,
        imports: Json = None,
        dependencies: Json = None,
        triggers: Json = None,
        key_dependencies: Json = None,
        **options: Any,
    ) -> None:
        declared = declaration(metadata, imports, dependencies, triggers, key_dependencies)
        ours = {key: value for key, value in options.items() if key not in _PARAMETERS}
        self._register(Registration(name, code or "", declared, "", ours))

    def update_function(
        self,
        name: str,
        code: str | None = None,
        imports: Json = None,
        metadata: Json = None,
        dependencies: Json = None,
        triggers: Json = None,
        key_dependencies: Json = None,
        input_parameters: Json = None,
        output_parameters: Json = None,
    ) -> None:
        self._backend.confirmed_caller().require("add")
        lists = {"dependencies": dependencies, "triggers": triggers, "key_dependencies": key_dependencies}
        self._register(
            revised(self._backend, name, code, imports=imports, metadata=metadata or None, **lists)
        )

    def add_new_function(
        self,
        name: str,
        code: str,
        metadata: Json = None,
        imports: Json = None,
        dependencies: Json = None,
        key_dependencies: Json = None,
        triggers: Json = None,
    ) -> bool:
        self.add_function(name, metadata, code, imports, dependencies, triggers, key_dependencies)
        return True

    def add_trigger(self, triggered_function_name: str, triggering_function_name: str | None = None) -> None:
        if triggering_function_name is None:
            raise InvalidArguments(
                "Name the function whose success is to run it. No trigger follows all of them."
            )
        present = self.get_triggers_for_function(triggered_function_name)
        if triggering_function_name not in present:
            self.update_function(triggered_function_name, triggers=[*present, triggering_function_name])

    def activate_function_version(self, name: str, version: int) -> None:
        self._backend.library.activate(name, version)

    # Secrets

    def add_key(self, key_name: str, key_value: str) -> None:
        self._backend.library.set_secret(key_name, key_value)
        for wanted in regranted(self._backend, key_name):
            self._register(wanted)

    def get_all_secret_keys(self) -> None:
        raise Forbidden("A secret's value is never read back. `functionz secret list` gives the names.")

    # Models

    def embed_input(self, input_text: str, model: str | None = None, encoding_format: str = "float") -> Json:
        """By the library's own embedder, whichever model is named."""
        from functionz.search.embedder import embed

        self._backend.confirmed_caller().require("call")
        name = self._backend.settings.embedding_model
        return embed(name, [inputs.words(input_text, "text to embed")], report_loading)[0].tolist()

    def embed_function_description(self, function: str) -> Json:
        """Gives the vector. Search keeps its own."""
        description = (self.get_function(function) or {}).get("metadata", {}).get("description")
        return self.embed_input(description) if description else None

    def generate_missing_embeddings(self) -> None:
        """BabyAGI finds nothing until this is called. Here a search embeds whatever is missing, so make one."""
        self.find_similar_function("anything", 1)

    def find_similar_function(self, description: str, top_n: int = 3) -> list[str]:
        backend, count = self._backend, inputs.count(top_n, limits.PAGE_ITEMS, "top_n")
        return [
            found.name
            for found in backend.tool_catalog.nearest(backend.confirmed_caller(), description, count)
        ]

    def process_user_input(self, user_input: str) -> Json:
        """The result, which for a new function is the preview of a draft. None if the text lacks an argument."""
        return self._answer(self._backend.library.request(user_input, on_step=self._step))

    def _answer(self, request: Request) -> Json:
        if request.error:
            raise FunctionzError.for_code(str(request.error_code))(
                request.error, execution_id=request.execution_id
            )
        return request.result

    def self_build(self, user_description: str, X: int = 3) -> list[Json]:
        grown = self._backend.library.grow(user_description, X, on_step=self._step)
        if not grown.tasks:
            self._answer(grown)
        made = (self._backend.library.get_request(task.request_id) for task in grown.tasks)
        return [{"query": r.text, "output": r.result} | ({"error": r.error} if r.error else {}) for r in made]

    def chat_with_functions(self, chat_history: Json, available_function_names: Json) -> Json:
        """The agent, held to the functions that are named."""
        names, backend = available_function_names or [], self._backend
        names = (
            [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names
        )
        if not isinstance(names, list | tuple):
            raise InvalidArguments(
                "available_function_names is a list of names, or names with commas between."
            )
        add_from_the_pack(backend, [name for name in names if isinstance(name, str)])
        only, caller = [backend.library.get(name).name for name in names], backend.confirmed_caller()
        task = _task_of(chat_history)
        asked = for_agent(caller, backend.history, task, "tools", limits.AGENT_ROUNDS, None, None, None)
        assert asked.agent is not None
        asked.agent = replace(asked.agent, only=only)
        return self._answer(backend.intake.submit(caller, asked, wait=True, on_step=self._step))


def declaration(
    metadata: Json = None,
    imports: Json = None,
    dependencies: Json = None,
    triggers: Json = None,
    key_dependencies: Json = None,
) -> Declared:
    lists = {"dependencies": dependencies, "triggers": triggers, "key_dependencies": key_dependencies}
    return Declared.read({"metadata": metadata, "imports": imports, **lists})


def _task_of(history: Json) -> str:
    """The last message, after as much of the others as a task has room for."""
    lines = []
    for turn in history if isinstance(history, list) else ():
        said = turn.get("message", turn.get("content")) if isinstance(turn, dict) else None
        if not isinstance(said, str) or turn.get("role") not in ("user", "assistant", "system"):
            break
        lines.append(said if len(history) == 1 else f"{turn['role']}: {said}")
    if not lines or len(lines) < len(history):
        raise InvalidArguments('chat_history is a list such as [{"role": "user", "message": "Hello"}].')
    if len(lines) == 1:
        return lines[0]
    opening = "Reply to the last message of this chat.\n"
    while len(lines) > 1 and len(opening) + len("\n".join(lines)) > limits.TEXT_CHARS:
        del lines[0]
    return opening + "\n".join(lines)
