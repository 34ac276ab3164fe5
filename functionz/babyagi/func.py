"""Implements BabyAGI's `func` on a library, with the caller's rights. Names and parameters are BabyAGI's."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from functionz import limits
from functionz.babyagi.backend import Backend
from functionz.babyagi.builtin_names import BUILT_IN, PACK_FUNCTIONS, REPLACEMENTS, without_control_arguments
from functionz.babyagi.func_queries import Reader
from functionz.babyagi.registration import (
    Registration,
    add_pack_functions,
    declaration,
    register,
    registrations_needing_secret,
    updated_registration,
)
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

# BabyAGI takes these as arguments. Here they are read from the code.
_IGNORED_OPTIONS = ("input_parameters", "output_parameters")
_CHAT_ROLES = ("user", "assistant", "system")
_CHAT_INSTRUCTION = "Reply to the last message of this chat.\n"
_INVALID_CHAT = 'chat_history is a list such as [{"role": "user", "message": "Hello"}].'


class Func(Reader):
    """BabyAGI's `func`: calls and changes functions, sets secrets, searches, and uses the model.

    The REST routes use it as it is. Subclasses adapt it to a program and to a stored function.
    """

    _adds_only_drafts = False

    def __init__(self, backend: Backend):
        super().__init__(backend)
        self.last_change: Change | None = None

    # Calling functions

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call a stored function or one of BabyAGI's own, and return its result."""
        kwargs = without_control_arguments(kwargs)
        if not isinstance(name, str):
            raise InvalidArguments(f"A function's name is text, not {brief(name, 60)}.")
        if name in BUILT_IN:
            return self.apply(BUILT_IN[name], args, kwargs)
        add_pack_functions(self._backend, [name])
        try:
            return self._execute(name, Call(kwargs, args)).result
        except NotFound as error:
            if name in PACK_FUNCTIONS:
                error.args = (f"An admin adds {name} with: functionz add --pack babyagi",)
            elif name in REPLACEMENTS:
                error.args = (f"There is no {name} here. Its place is taken by {REPLACEMENTS[name]}.",)
            raise

    def execute_function(self, function_name: str, *args: Any, **kwargs: Any) -> Any:
        """Call a function by its name, and return its result."""
        return self.call(function_name, *args, **kwargs)

    def apply(self, method: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Call a method with arguments that came from outside. Raise InvalidArguments if they do not fit it."""
        bound_method: Callable[..., Any] = getattr(self, method)
        try:
            inspect.signature(bound_method).bind(*args, **kwargs)
        except TypeError as error:
            raise InvalidArguments(f"Wrong arguments for {method}: {error}.") from None
        return bound_method(*args, **kwargs)

    # Changing functions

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
        """Register code as a function. Any other keyword is one of a function's options, such as `network`."""
        declared = declaration(metadata, imports, dependencies, triggers, key_dependencies)
        options = {option: value for option, value in options.items() if option not in _IGNORED_OPTIONS}
        self._register(Registration(name, code or "", declared, options=options))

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
        """Register a new version of a function. Whatever is not given keeps its value."""
        self._backend.confirmed_caller().require("add")
        registration = updated_registration(
            self._backend,
            name,
            code,
            imports=imports,
            metadata=metadata or None,
            dependencies=dependencies,
            triggers=triggers,
            key_dependencies=key_dependencies,
        )
        self._register(registration)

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
        """Register code as a function, and return True."""
        self.add_function(name, metadata, code, imports, dependencies, triggers, key_dependencies)
        return True

    def add_trigger(self, triggered_function_name: str, triggering_function_name: str | None = None) -> None:
        """Make the first function run whenever the second succeeds."""
        if triggering_function_name is None:
            raise InvalidArguments(
                "Name the function whose success is to run it. No trigger follows all of them."
            )
        triggers = self.get_triggers_for_function(triggered_function_name)
        if triggering_function_name not in triggers:
            self.update_function(triggered_function_name, triggers=[*triggers, triggering_function_name])

    def activate_function_version(self, name: str, version: int) -> None:
        """Make a version the active one."""
        self._backend.library.activate(name, version)

    # Secrets

    def add_key(self, key_name: str, key_value: str) -> None:
        """Set a secret, and register again the functions that turn out to use it."""
        self._backend.library.set_secret(key_name, key_value)
        for registration in registrations_needing_secret(self._backend, key_name):
            self._register(registration)

    def get_all_secret_keys(self) -> None:
        """Raise Forbidden. Only a running function can read secrets, and only its own."""
        raise Forbidden("A secret's value is never read back. `functionz secret list` gives the names.")

    # Search

    def embed_input(self, input_text: str, model: str | None = None, encoding_format: str = "float") -> Json:
        """Return the vector of a text. It comes from the library's own embedder, whichever model is named."""
        from functionz.search.embedder import embed

        self._backend.confirmed_caller().require("call")
        text = inputs.words(input_text, "text to embed")
        settings = self._backend.settings
        vectors = embed(settings.embedding_model, [text], report_loading, settings.embedding_runtime)
        vector: list[float] = vectors[0].tolist()
        return vector

    def embed_function_description(self, function: str) -> Json:
        """Return the vector of a function's description, or None. It is not stored, since search keeps its own."""
        found = self.get_function(function)
        if found is None:
            return None
        description = found["metadata"].get("description")
        return self.embed_input(description) if description else None

    def generate_missing_embeddings(self) -> None:
        """Embed the functions that have no vector yet. Any search does that, so this makes one."""
        self.find_similar_function("anything", 1)

    def find_similar_function(self, description: str, top_n: int = 3) -> list[str]:
        """Return the names of the functions that best fit a description, the best first."""
        count = inputs.count(top_n, limits.PAGE_ITEMS, "top_n")
        caller = self._backend.confirmed_caller()
        nearest = self._backend.tool_catalog.nearest(caller, description, count)
        return [definition.name for definition in nearest]

    # The model

    def process_user_input(self, user_input: str) -> Json:
        """Make a request in words and return its result, which for a new function is the preview of a draft.

        The result is None if the text lacks an argument.
        """
        request = self._backend.library.request(user_input, on_step=self._on_step)
        return self._result_of(request)

    def self_build(self, user_description: str, X: int = 3) -> list[Json]:
        """Invent `X` tasks that such a user might have, request each, and return the queries with their outputs."""
        library = self._backend.library
        growth = library.grow(user_description, X, on_step=self._on_step)
        if not growth.tasks:
            # This raises whatever kept the tasks from being invented.
            self._result_of(growth)
        outcomes: list[Json] = []
        for task in growth.tasks:
            request = library.get_request(task.request_id)
            outcome: dict[str, Json] = {"query": request.text, "output": request.result}
            if request.error:
                outcome["error"] = request.error
            outcomes.append(outcome)
        return outcomes

    def chat_with_functions(self, chat_history: Json, available_function_names: Json) -> Json:
        """Return the agent's reply to a chat. The agent may use only the functions that are named."""
        backend = self._backend
        names = _listed_names(available_function_names)
        add_pack_functions(backend, [name for name in names if isinstance(name, str)])
        allowed = [backend.library.get(name).name for name in names]
        caller = backend.confirmed_caller()
        request = for_agent(
            caller,
            backend.history,
            _task_from_chat(chat_history),
            mode="tools",
            rounds=limits.AGENT_ROUNDS,
            tokens=None,
            seconds=None,
            follows=None,
        )
        assert request.agent is not None
        request.agent = replace(request.agent, only=allowed)
        finished = backend.intake.submit(caller, request, wait=True, on_step=self._on_step)
        return self._result_of(finished)

    def _register(self, registration: Registration) -> None:
        change = register(self._backend, registration, as_draft=self._adds_only_drafts)
        self._on_change(change)

    # Hooks for subclasses

    def _execute(self, name: str, call: Call) -> Result:
        """Run a stored function."""
        return self._backend.engine.run(self._backend.caller, name, call, RunOptions())

    def _result_of(self, request: Request) -> Json:
        """Return the result of a request that has ended, or raise its error."""
        if request.error:
            error_class = FunctionzError.for_code(str(request.error_code))
            raise error_class(request.error, execution_id=request.execution_id)
        return request.result

    def _on_step(self, step: Step) -> None:
        """Handle a step of a request, as it happens."""

    def _on_change(self, change: Change) -> None:
        """Handle the outcome of a registration."""
        self.last_change = change


def _listed_names(names: Json) -> Sequence[Any]:
    """Return function names as a list. The items of a list are checked when they are looked up."""
    if not names:
        return []
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    if not isinstance(names, list | tuple):
        raise InvalidArguments("available_function_names is a list of names, or names with commas between.")
    return names


def _task_from_chat(history: Json) -> str:
    """Return the agent's task: the last message, after as many of the earlier ones as there is room for."""
    if not isinstance(history, list) or not history:
        raise InvalidArguments(_INVALID_CHAT)
    turns = [_role_and_message(turn) for turn in history]
    if len(turns) == 1:
        _, message = turns[0]
        return message

    lines = [f"{role}: {message}" for role, message in turns]
    while len(lines) > 1 and len(_CHAT_INSTRUCTION) + len("\n".join(lines)) > limits.TEXT_CHARS:
        del lines[0]
    return _CHAT_INSTRUCTION + "\n".join(lines)


def _role_and_message(turn: Json) -> tuple[str, str]:
    if not isinstance(turn, dict):
        raise InvalidArguments(_INVALID_CHAT)
    message = turn.get("message", turn.get("content"))
    if not isinstance(message, str) or turn.get("role") not in _CHAT_ROLES:
        raise InvalidArguments(_INVALID_CHAT)
    return turn["role"], message
