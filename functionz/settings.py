"""Settings, from arguments or `FUNCTIONZ_*` variables. Each stands here with its default and its help."""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import Field, SecretStr, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from functionz import limits
from functionz.errors import InvalidInput
from functionz.proxies import is_private_channel

ModelOptions = Annotated[dict[str, Any] | None, NoDecode]
"""A JSON object. It is decoded by a validator, so that a variable's quotes are removed first."""

# The library gives these itself, and reads one whole reply.
_OWN_MODEL_ARGUMENTS = ("model", "messages", "tools", "response_format", "stream", "n", "timeout", "client")
# The tools writer sends all that it has read with each call.
_TOOLS_WRITER_TOKENS = 200_000
# Of the roles that a person's groups have, the first in this order is theirs.
_ROLES_BY_RANK = ("admin", "reviewer", "author", "auditor", "caller")
_LOOPBACK = "127.0.0.0/8,::1"


def unquoted(value: str) -> str:
    """Return a value without the spaces, byte order mark and quotes that a file of variables leaves around it."""
    value = value.strip().strip("\ufeff")
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
    return value[1:-1] if is_quoted else value


def _roles_by_group(text: str) -> list[tuple[str, str]]:
    """Return the pairs in a text such as `platform=admin,staff=caller`. Raises ValueError."""
    pairs = []
    for entry in filter(str.strip, text.split(",")):
        group, _, role = (part.strip() for part in entry.rpartition("="))
        if not group or role.lower() not in _ROLES_BY_RANK:
            raise ValueError(f"{entry.strip()!r} is not GROUP=ROLE, with one of {', '.join(_ROLES_BY_RANK)}")
        pairs.append((group, role.lower()))
    return pairs


def _networks(entry: str) -> list[IPv4Network | IPv6Network]:
    """Return the networks that an address, a range or `*` stands for. Raises ValueError."""
    if entry == "*":
        return [ip_network("0.0.0.0/0"), ip_network("::/0")]
    return [ip_network(entry, strict=False)]


class Settings(BaseSettings):
    """Every setting of a library."""

    model_config = SettingsConfigDict(
        env_prefix="FUNCTIONZ_",
        env_ignore_empty=True,
        frozen=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
    )

    home: Path = Field(
        default_factory=lambda: platformdirs.user_data_path("functionz"), description="The data folder."
    )
    database_url: str | None = Field(None, repr=False, description="Default: SQLite in the data folder.")
    environments: Path | None = Field(None, description="Where packages are installed. Default: in the home.")
    model: str = Field("local", description="local, local:<hub name or path>, a LiteLLM name, or none.")
    model_base_url: str | None = Field(None, description="The provider's address.")
    model_api_key: SecretStr | None = Field(None, description="The provider's key.")
    model_options: ModelOptions = Field(
        None, repr=False, description="Further arguments for LiteLLM, as JSON."
    )
    writer: Literal["guided", "tools"] = Field(
        "guided", description="With tools, the model searches, reads and runs code as it writes."
    )
    cheap_model: str | None = Field(None, description="The model for steps that write no code.")
    cheap_model_base_url: str | None = Field(None, description="Its provider's address.")
    cheap_model_api_key: SecretStr | None = Field(None, description="Its provider's key.")
    cheap_model_options: ModelOptions = Field(None, repr=False, description="Its arguments for LiteLLM.")
    model_timeout: float = Field(180, gt=0, description="Seconds to wait for one reply.")
    embedding_model: str = Field(
        "sentence-transformers/all-MiniLM-L6-v2", description="A sentence-transformers name or folder."
    )
    allow_unconfined: bool = Field(False, description="Run drafts where the kernel cannot confine them.")
    wasm_python: Path | None = Field(None, description="A Python that has pyeryx. Default: this one.")
    secret_key: SecretStr | None = Field(None, description="Keys, newest first. Default: a file in the home.")
    ca_bundle: Path | None = Field(None, description="The CA certificates that functions trust, as one file.")
    durable: bool = Field(False, description="Have SQLite wait for the disk at every commit.")
    self_approval: bool = Field(True, description="With false, nobody approves their own request or draft.")
    retention_days: float | None = Field(None, gt=0, le=36_500, description="Older executions are pruned.")
    allowed_hosts: str = Field("", description="Host names that the dashboard answers to, beside localhost.")
    trusted_proxies: str | None = Field(
        None, description="Whose X-Forwarded headers count. Default: loopback."
    )
    oidc_issuer: str | None = Field(None, description="The OpenID provider that people sign in with.")
    oidc_client_id: str | None = Field(None, description="The library's name at the provider.")
    oidc_client_secret: SecretStr | None = Field(None, description="Its secret there, unless it has none.")
    oidc_roles: str | None = Field(None, description="Each group's role, as in platform=admin,staff=caller.")
    oidc_audience: str | None = Field(
        None, description="What access tokens must be for. Default: the client."
    )
    oidc_scopes: str = Field("openid profile email", description="What a sign-in asks the provider for.")
    oidc_groups_claim: str = Field("groups", description="The claim that lists a person's groups.")
    oidc_name_claim: str = Field("email", description="The claim after which a new person is named.")
    oidc_days: float = Field(30, ge=1, le=36_500, description="How long a person's rights outlast a sign-in.")
    hooks: Any = Field(None, description="A file, module or object with before_call or after_call.")
    mcp_tools: Literal["all", "fixed"] = Field("all", description="With fixed, MCP lists no function.")
    confirmation_seconds: float = Field(
        3600, gt=0, le=1e8, description="How long a high-risk call waits for a yes."
    )
    concurrency: int = Field(8, ge=1, description="Background executions that one process runs at once.")
    shutdown_seconds: float = Field(
        30, ge=0, description="How long a stopping server waits for running work."
    )
    workers: int = Field(128, ge=1, description="Calls that one process runs at once, nested ones aside.")
    memory_budget_mb: int | None = Field(
        None,
        ge=limits.LEAST_MEMORY_BUDGET_MB,
        description="For one process's workers together. Default: half of what there is.",
    )
    worker_idle_seconds: float = Field(300, gt=0, description="How long an unused worker is kept warm.")
    http_requests: int = Field(1024, ge=1, description="HTTP requests in progress that one server holds.")
    database_connections: int = Field(40, ge=4, description="The most that one process opens, DBOS's aside.")
    log_format: Literal["text", "json"] = Field("text", description="How a server or a worker logs.")
    log_level: Literal["debug", "info", "warning", "error"] | None = Field(
        None, description="Default: warning, or info for json."
    )
    embedding_runtime: Literal["torch", "onnx"] | None = Field(
        None, description="For the default model. Default: torch if installed, but onnx in one-shot commands."
    )
    queue_length: int = Field(10_000, ge=1, description="Executions that one token may have waiting.")
    token_rate: int = Field(120_000, ge=1, description="HTTP requests a minute, for one token on one server.")
    webhook_rate: int = Field(6000, ge=1, description="Deliveries a minute, for one webhook on one server.")
    token_requests: int = Field(32, ge=1, description="Unfinished requests that one token may have.")
    request_model_calls: int = Field(40, ge=0, description="Model calls that one request may make.")
    request_tokens: int = Field(50_000, ge=0, description="Tokens that one request may use.")
    request_cost: float = Field(1.0, ge=0, description="US dollars that one request may spend.")
    request_seconds: float = Field(600, gt=0, description="Seconds that one request may take.")

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Clean up the values of a file of variables that was saved on Windows, or read by Docker."""
        meant = {}
        for name, value in given.items():
            cleaned = unquoted(value) if isinstance(value, str) else value
            # A variable that holds only quotes or spaces counts as unset.
            if cleaned != "" or value == "":
                meant[name] = cleaned
        if str(meant.get("writer")).lower() == "tools":
            meant.setdefault("request_tokens", _TOOLS_WRITER_TOKENS)
        return meant

    @field_validator("model_options", "cheap_model_options", mode="before")
    @classmethod
    def _read_model_options(cls, given: Any) -> Any:
        options = json.loads(given) if isinstance(given, str) else given
        if not isinstance(options, dict):
            return options
        for name in _OWN_MODEL_ARGUMENTS:
            if name in options:
                raise ValueError(f"functionz sets {name} itself")
        for name in ("max_tokens", "max_completion_tokens", "num_ctx"):
            if not isinstance(options.get(name), int | None):
                raise ValueError(f"{name} must be a whole number")
        if not isinstance(options.get("thinking"), dict | None):
            raise ValueError("thinking must be an object")
        return options

    @field_validator("writer", "mcp_tools", "log_format", "log_level", "embedding_runtime", mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        return given.lower() if isinstance(given, str) else given

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("trusted_proxies")
    @classmethod
    def _check_proxies(cls, given: str | None) -> str | None:
        for entry in (given or "").replace(",", " ").split():
            _networks(entry)
        return given

    @field_validator("oidc_issuer")
    @classmethod
    def _check_issuer(cls, issuer: str | None) -> str | None:
        if issuer and not is_private_channel(issuer):
            raise ValueError("it must be a URL that begins with https://")
        return issuer or None

    @field_validator("oidc_client_id", "oidc_roles")
    @classmethod
    def _needed_with_issuer(cls, given: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("oidc_issuer") and not given:
            raise ValueError("it is needed when FUNCTIONZ_OIDC_ISSUER is set")
        return given

    @field_validator("oidc_roles")
    @classmethod
    def _check_roles(cls, given: str | None) -> str | None:
        _roles_by_group(given or "")
        return given

    @field_validator("oidc_scopes")
    @classmethod
    def _with_openid(cls, given: str) -> str:
        scopes = ["openid", *given.replace(",", " ").split()]
        return " ".join(dict.fromkeys(scopes))

    def role_for(self, groups: Collection[str]) -> str | None:
        """Return the highest role that FUNCTIONZ_OIDC_ROLES gives to any of these groups, if it gives one."""
        roles = [role for group, role in _roles_by_group(self.oidc_roles or "") if group in groups]
        return min(roles, key=_ROLES_BY_RANK.index, default=None)

    @property
    def trusted_networks(self) -> list[IPv4Network | IPv6Network]:
        """The addresses of the reverse proxies whose X-Forwarded headers count."""
        listed = self.trusted_proxies
        if listed is None:
            listed = os.environ.get("FORWARDED_ALLOW_IPS", _LOOPBACK)
        networks = []
        for entry in listed.replace(",", " ").split():
            # uvicorn's variable may also name sockets, which this server does not listen on.
            with suppress(ValueError):
                networks += _networks(entry)
        return networks

    @property
    def environments_folder(self) -> Path:
        """The folder of the environments that `functionz packages install` builds."""
        return (self.environments or self.home / "environments").expanduser().resolve()

    @classmethod
    def load(cls, **given: Any) -> Self:
        """Read the environment; an argument that is not None takes its variable's place."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            if name not in cls.model_fields:
                known = ", ".join(cls.model_fields)
                raise InvalidInput(f"There is no setting {name!r}. The settings are: {known}.") from None
            raise InvalidInput(f"Setting {name} (FUNCTIONZ_{name.upper()}): {problem['msg']}.") from None
