"""The options of a function, whether given as arguments or on the decorator in its file."""

import ast
from collections.abc import Mapping
from typing import Annotated, Any, Literal, cast, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StringConstraints,
    ValidationError,
    field_validator,
)

from functionz import limits
from functionz.definitions import scope
from functionz.definitions.babyagi_option import Declared
from functionz.definitions.grants import Access, Destination, Grants, check_secret_name, read_folders
from functionz.definitions.names import check_name, check_pattern, is_pattern
from functionz.definitions.triggers import Event, Overlap, Signature, Trigger, Webhook, schedule
from functionz.errors import InvalidInput, InvalidSource
from functionz.values.display import brief
from functionz.values.json_form import Json, to_json
from functionz.values.literals import evaluate

_Label = Annotated[str, StringConstraints(min_length=1, max_length=limits.NAME_CHARS)]
_WEBHOOK_FORM = (
    'Option webhook: write {"signature": "github", "secret": "hook_key"}. The signature is github, stripe or '
    "standard, and the secret is the name of the one that the sender signs with."
)


class Options(BaseModel):
    """Every option that a function can have, with its default. `read_options` makes one from a caller's input."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    name: str | None = Field(None, description="Default: the name after `def`.")
    description: str | None = Field(None, max_length=limits.TEXT_CHARS, description="Default: the docstring.")
    examples: Any = Field(None, description="A list of {args, kwargs, result} or {args, kwargs, raises}.")
    depends: list[str] = Field([], description="Dependencies beyond those read from the code, and pins.")
    requirements: list[str] = Field([], description="The packages that it needs, such as pandas>=2.")
    timeout: float = Field(limits.TIMEOUT_SECONDS, gt=0, le=limits.MAX_TIMEOUT_SECONDS, strict=True)
    memory_mb: int = Field(limits.MEMORY_MB, ge=64, le=1024 * 1024, strict=True)
    fresh: StrictBool = Field(False, description="Use a new process for every call.")
    labels: list[_Label] = Field([], max_length=32)
    idempotent: StrictBool = Field(False, description="Running it twice does no harm, so it may be retried.")
    risk: Literal["low", "high"] = Field("low", description="With high, a person confirms each call.")
    keep_payloads: StrictBool = Field(
        True, description="With false, its arguments and results are never stored."
    )

    secrets: list[str] = Field([], description="The secrets that it gets, as globals of those names.")
    network: list[str] = Field([], description="The hosts that it may connect to, as host or host:port.")
    files: list[str] | dict[str, Access] = Field(
        [], description="Folders to read, or {folder: read or write}."
    )
    subprocess: StrictBool = Field(False, description="It may start programs, confined as it is.")
    model: StrictBool = Field(False, description="It may use functionz.ask.")
    responses: Any = Field(None, description="{URL: body}. They stand in for the network in tests.")

    after: list[str] = Field([], description="Run it when one of these functions succeeds.")
    after_failure: list[str] = Field([], description="Run it when a function with such a name fails.")
    on: list[Event] = Field([], description="Run it when a version is added or approved.")
    cron: str | None = Field(None, max_length=200, description="Run it on this schedule.")
    timezone: str | None = Field(None, description="The schedule's zone. Default: UTC.")
    overlap: Overlap = Field("allow", description="With skip, a time is skipped while the last run goes on.")
    webhook: dict[str, str] | None = Field(None, description="Run it for each signed POST to /hooks/NAME.")
    retries: int = Field(
        0, ge=0, le=limits.MAX_RETRIES, strict=True, description="More tries of a failed background run."
    )
    concurrency: int | None = Field(
        None,
        ge=1,
        le=limits.MAX_CONCURRENCY,
        strict=True,
        description="The most runs at once. Default: 1 if it uses functionz.state, and otherwise any number.",
    )

    babyagi: Any = Field(None, description="What a function that was written for BabyAGI declared there.")

    @field_validator("babyagi")
    @classmethod
    def _normalize_babyagi(cls, given: object) -> Json:
        return to_json(Declared.read(given))

    @field_validator(
        "depends",
        "requirements",
        "labels",
        "secrets",
        "network",
        "after",
        "after_failure",
        "on",
        mode="before",
    )
    @classmethod
    def _single_text_as_list(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given

    @field_validator("files", mode="before")
    @classmethod
    def _paths_as_text(cls, given: object) -> object:
        if isinstance(given, Mapping):
            return {str(folder): access for folder, access in given.items()}
        if isinstance(given, list | tuple):
            return [str(folder) for folder in given]
        return [str(given)]

    def grants(self) -> Grants:
        """Return the grants that the options ask for, sorted and without repeats. Raises InvalidInput."""
        for destination in self.network:
            # Only to refuse an entry that is no host. A grant keeps the text as it was written.
            Destination.parse(destination)
        secrets = {check_secret_name(name) for name in self.secrets}
        return Grants(
            secrets=sorted(secrets),
            network=sorted(set(self.network)),
            files=read_folders(self.files),
            subprocess=self.subprocess,
            model=self.model,
        )

    def triggers(self) -> tuple[Trigger, ...]:
        """Return the triggers that the options ask for, without repeats. Raises InvalidInput."""
        if self.timezone and not self.cron:
            raise InvalidInput("Option timezone belongs with the option cron.")
        if self.overlap == "skip" and not self.cron:
            raise InvalidInput(
                "Option overlap belongs with the option cron. For other runs, use concurrency."
            )
        triggers = [Trigger("after", check_name(name)) for name in self.after]
        for source in self.after_failure:
            check = check_pattern if is_pattern(source) else check_name
            triggers.append(Trigger("after_failure", check(source)))
        triggers += [Trigger("on", event) for event in self.on]
        if self.cron:
            triggers.append(schedule(self.cron, self.timezone))
        webhook = self.checked_webhook()
        if webhook:
            triggers.append(Trigger("webhook", webhook.signature))
        return tuple(dict.fromkeys(triggers))

    def checked_webhook(self) -> Webhook | None:
        """Return the webhook that the options ask for, if any. Raises InvalidInput."""
        if self.webhook is None:
            return None
        if self.webhook.keys() != {"signature", "secret"} or self.webhook["signature"] not in get_args(
            Signature
        ):
            raise InvalidInput(_WEBHOOK_FORM)
        return Webhook(cast(Signature, self.webhook["signature"]), check_secret_name(self.webhook["secret"]))


def read_options(given: Mapping[str, Any]) -> Options:
    """Check options and fill in their defaults. None stands for the default. Raises InvalidInput."""
    # An unknown name is kept even with None, so that it is refused.
    stated = {
        name: value for name, value in given.items() if value is not None or name not in Options.model_fields
    }
    try:
        return Options(**stated)
    except ValidationError as error:
        problem = error.errors()[-1]
        name = str(problem["loc"][0]) if problem["loc"] else ""
        if name == "webhook":
            raise InvalidInput(_WEBHOOK_FORM) from None
        if problem["type"] == "extra_forbidden":
            known = ", ".join(Options.model_fields)
            raise InvalidInput(f"There is no option {brief(name)}. The options are: {known}.") from None
        raise InvalidInput(f"Option {name}: {problem['msg']}.") from None


def without_none(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that are really set, and so may override others."""
    return {name: value for name, value in options.items() if value is not None}


def function_decorator(function: scope.Function, aliases: dict[str, str]) -> ast.expr | None:
    """Return the function's `@functionz.function` decorator, if it has one."""
    for decorator in function.decorator_list:
        if scope.decorator_name(decorator, aliases) == "functionz.function":
            return decorator
    return None


def declared_options(decorator: ast.expr | None) -> dict[str, Any]:
    """Return the options that are written on a decorator. Raises InvalidSource unless each is `name=literal`."""
    if not isinstance(decorator, ast.Call):
        return {}
    if decorator.args:
        raise _not_literal_options(decorator)
    options = {}
    for keyword in decorator.keywords:
        # `**options` has no name.
        if not keyword.arg:
            raise _not_literal_options(decorator)
        try:
            options[keyword.arg] = evaluate(keyword.value)
        except ValueError:
            raise _not_literal_options(decorator) from None
    return options


def _not_literal_options(decorator: ast.Call) -> InvalidSource:
    return InvalidSource(
        f"Line {decorator.lineno}: write each option of @functionz.function as name=literal, such as "
        "timeout=10. The file is read, not run."
    )
