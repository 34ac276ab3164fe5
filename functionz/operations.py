"""The table of operations: who may use each, its route, and what it takes and gives.

`Library` checks a row's permission and logs refusals under its name. The REST routes take their method, path
and response type from it, and `client.Client` builds its requests from it. The inputs that it names are
in `operation_inputs`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from functionz import operation_inputs as inputs
from functionz.records.admin import Diagnosis, RevokedToken, Secret, Token
from functionz.records.audit import AuditEvent, Erasure, Provenance, Pruning, Replay, Verification
from functionz.records.automation import State
from functionz.records.example_runs import ExampleReport
from functionz.records.executions import Execution, MapItem, Result
from functionz.records.functions import Change, Edge, Function, Hit, Proposal, Schedule, Server, Version
from functionz.records.pages import Page
from functionz.records.requests import ModelCall, Request
from functionz.records.reviews import Review, Try
from functionz.records.statistics import Stats, Usage
from functionz.records.transfer import Added, Export, Move

if TYPE_CHECKING:
    from functionz.access.callers import Caller, Right


@dataclass(frozen=True, slots=True)
class Permission:
    """What a caller needs in order to begin an operation. Its token must also still be valid.

    Rules that depend on the function or the record, such as a token's name patterns, are checked later.
    """

    right: "Right | None"
    whole_library: bool = False
    """Whether a token that is limited to some names is refused."""

    def check(self, caller: "Caller") -> None:
        """Raise Forbidden unless the caller has what is needed."""
        if self.right and self.whole_library:
            caller.require_whole(self.right)
        elif self.right:
            caller.require(self.right)


ANYONE = Permission(None)
"""Any valid token. The operation itself must hide the functions and records that the token may not see."""
CALLER = Permission("call")
REQUESTER = Permission("request")
PREVIEWER = Permission("preview")
AUTHOR = Permission("add")
REVIEWER = Permission("review")
AUDITOR = Permission("audit", whole_library=True)
ADMIN = Permission("administer", whole_library=True)
ANY_ADMIN = Permission("administer")
"""An admin, even one whose token is limited to some names."""
IN_ENGINE = None
"""The engine checks the token and the right `call` itself, so that a refused call gets an execution record."""
IN_METHOD = None
"""The row is a second route to a method of `Library`, whose own row gives the permission."""


@dataclass(frozen=True, slots=True)
class Operation:
    """One thing that can be done with a library. Its name is that of the method of `Library`."""

    name: str
    permission: Permission | None
    route: str | None = None
    """The HTTP method, and the path under /api/v1. An operation without one is not offered over HTTP."""
    input: type[inputs.Fields] | None = None
    output: Any = None
    """The type of the route's JSON answer. It is None for a stream or a file."""

    @property
    def method(self) -> str:
        """The HTTP method of the route."""
        return str(self.route).partition(" ")[0]

    @property
    def path(self) -> str:
        """The path of the route, with its parameters in braces."""
        return str(self.route).partition(" ")[2]


_TABLE = [
    # Adding
    Operation("add", AUTHOR, "POST /functions", inputs.Source, Change),
    Operation("add_all", AUTHOR, "POST /functions/batch", inputs.Source, Page[Change]),
    Operation("add_files", AUTHOR, "POST /files", inputs.Files, Added),
    Operation("edit", AUTHOR, "POST /functions/{name}/edit", inputs.Code, Change),
    Operation("add_pack", ADMIN, "POST /packs/{name}", inputs.Pack, Page[Change]),
    Operation("connect", ADMIN, "POST /connect", inputs.Connect, Server),
    # Calling. One route serves all three methods: it answers as `run` does or, with `wait` false, as `submit` does.
    Operation("call", IN_ENGINE),
    Operation("run", IN_ENGINE, "POST /functions/{name}/call", inputs.Call, Result),
    Operation("submit", IN_ENGINE),
    Operation("preview", IN_METHOD, "POST /functions/{name}/preview", inputs.Preview, Result),
    Operation("map", IN_ENGINE, "POST /functions/{name}/map", inputs.Map, Page[MapItem]),
    Operation("imap", IN_ENGINE),
    Operation("wait", ANYONE),
    Operation("confirm", REVIEWER, "POST /executions/{id}/confirm", None, Execution),
    Operation("cancel", ANYONE, "POST /executions/{id}/cancel", None, Execution),
    Operation("test", PREVIEWER, "POST /test", inputs.Examples, ExampleReport),
    # Requesting
    Operation("search", ANYONE, "GET /search", inputs.Search, Page[Hit]),
    Operation("request", REQUESTER, "POST /requests", inputs.Ask, Request),
    Operation("reply", REQUESTER, "POST /requests/{id}/reply", inputs.Reply, Request),
    Operation("retry", REQUESTER, "POST /requests/{id}/retry", inputs.Retry, Request),
    Operation("repair", AUTHOR, "POST /functions/{name}/repair", inputs.Repair, Request),
    Operation("describe", AUTHOR, "POST /describe", inputs.Describe, Page[Request]),
    Operation("grow", REQUESTER, "POST /grow", inputs.Grow, Request),
    Operation("follow_request", ANYONE, "GET /requests/{id}/events"),
    Operation("cancel_request", REQUESTER, "POST /requests/{id}/cancel", None, Request),
    # Agents
    Operation("tools", ANYONE, "GET /tools", inputs.ToolFilter, Page[dict[str, Any]]),
    Operation("call_tool", IN_ENGINE, "POST /tools/{name}/call", inputs.ToolArguments, Result),
    Operation("agent", CALLER, "POST /agent", inputs.Agent, Request),
    # Reviewing
    Operation("review", ANYONE, "GET /functions/{name}/review", None, Review),
    Operation("try_draft", REVIEWER, "POST /functions/{name}/try", inputs.TryOptions, Try),
    Operation(
        "approve", REVIEWER, "POST /functions/{name}/versions/{version}/approve", inputs.Decision, Change
    ),
    Operation(
        "reject", REVIEWER, "POST /functions/{name}/versions/{version}/reject", inputs.Decision, Change
    ),
    Operation(
        "activate", REVIEWER, "POST /functions/{name}/versions/{version}/activate", inputs.Decision, Change
    ),
    Operation("retire", REVIEWER, "POST /functions/{name}/retire", inputs.Note, Function),
    Operation("teach", REVIEWER, "POST /functions/{name}/teach", inputs.Teach, Page[str]),
    Operation("tidy", REVIEWER, "POST /tidy", inputs.Tidy, Page[Proposal]),
    # Reading
    Operation("get", ANYONE, "GET /functions/{name}", None, Function),
    Operation("functions", ANYONE, "GET /functions", inputs.FunctionFilter, Page[Function]),
    Operation("versions", ANYONE, "GET /functions/{name}/versions", inputs.Paging, Page[Version]),
    Operation("drafts", ANYONE, "GET /drafts", inputs.Paging, Page[Version]),
    Operation("executions", ANYONE, "GET /executions", inputs.ExecutionFilter, Page[Execution]),
    Operation("export_executions", IN_METHOD, "GET /executions/export", inputs.ExecutionExport),
    Operation("get_execution", ANYONE, "GET /executions/{id}", None, Execution),
    Operation("get_file", ANYONE, "GET /executions/{id}/files/{name:path}"),
    Operation("requests", ANYONE, "GET /requests", inputs.RequestFilter, Page[Request]),
    Operation("get_request", ANYONE, "GET /requests/{id}", None, Request),
    Operation("prompts", ANYONE, "GET /requests/{id}/prompts", None, Page[ModelCall]),
    Operation("stats", ANYONE, "GET /stats", inputs.StatsFilter, Stats),
    Operation("usage", ANYONE, "GET /usage", inputs.UsageFilter, Usage),
    Operation("graph", ANYONE, "GET /graph", None, Page[Edge]),
    # Automation
    Operation("schedules", ANYONE, "GET /schedules", None, Page[Schedule]),
    Operation("pause", REVIEWER, "POST /functions/{name}/pause", inputs.Note, Function),
    Operation("resume", REVIEWER, "POST /functions/{name}/resume", inputs.Note, Function),
    Operation("adopt", ADMIN, "POST /adopt", inputs.Adopt, Page[Function]),
    Operation("state", ANYONE, "GET /functions/{name}/state", None, State),
    Operation("reset_state", REVIEWER, "POST /functions/{name}/state/reset", inputs.ResetState, State),
    Operation("rerun", CALLER, "POST /executions/{id}/rerun", inputs.Rerun, Execution),
    # Auditing
    Operation("audit", AUDITOR, "GET /audit", inputs.AuditFilter, Page[AuditEvent]),
    Operation("export_audit", IN_METHOD, "GET /audit/export", inputs.AuditExport),
    Operation("verify", AUDITOR, "POST /audit/verify", inputs.Verify, Verification),
    Operation("provenance", ANYONE, "GET /executions/{id}/provenance", None, Provenance),
    Operation("replay", CALLER, "POST /executions/{id}/replay", inputs.ReplayOptions, Replay),
    Operation("erase", ADMIN, "POST /erase", inputs.Erase, Erasure),
    Operation("prune", ADMIN, "POST /prune", inputs.Prune, Pruning),
    # Moving functions and libraries
    Operation("export", ANYONE, "GET /export", inputs.ExportOptions, Export),
    Operation("openapi", ANYONE, "GET /functions/openapi.json", None, dict[str, Any]),
    Operation("import_files", AUTHOR, "POST /import", inputs.Import, Added),
    Operation("import_babyagi", ADMIN, "POST /import-babyagi", inputs.BabyAgi, Move),
    Operation("backup", ADMIN),
    Operation("restore", ADMIN),
    Operation("copy_to", ADMIN),
    # Administering
    Operation("create_token", ADMIN, "POST /tokens", inputs.NewToken, dict[str, str]),
    Operation("revoke_token", ADMIN, "DELETE /tokens/{name}", inputs.Revocation, RevokedToken),
    Operation("tokens", ADMIN, "GET /tokens", inputs.Paging, Page[Token]),
    Operation("set_secret", ADMIN, "PUT /secrets/{name}", inputs.SecretValue, Secret),
    Operation("delete_secret", ADMIN, "DELETE /secrets/{name}", inputs.SecretDeletion, dict[str, str]),
    Operation("secrets", ADMIN, "GET /secrets", inputs.Paging, Page[Secret]),
    Operation("rotate_key", ADMIN, "POST /secrets/rotate", None, dict[str, int]),
    Operation("forget_key", ADMIN),
    Operation("working", ADMIN),
    Operation("doctor", ANY_ADMIN, "GET /doctor", None, Diagnosis),
    Operation("environments", ADMIN),
]

OPERATIONS = {operation.name: operation for operation in _TABLE}
