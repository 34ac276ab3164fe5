"""Takes another MCP server's tools into the library, as drafts under a namespace."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from functionz import limits
from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.access.secrets import Vault
from functionz.definitions.definition import Definition
from functionz.definitions.grants import check_secret_name
from functionz.definitions.names import Reference, check_name
from functionz.definitions.options import read_options
from functionz.errors import InvalidInput, TimedOut, Unavailable
from functionz.mcp_client.tool_definitions import define_remote, destination_of, function_names
from functionz.records.functions import Change, Server
from functionz.records.statuses import VersionStatus
from functionz.sandbox.process import within
from functionz.store import versions
from functionz.store.database import Database
from functionz.store.versions import Origin, StoredVersion
from functionz.values import inputs
from functionz.values.display import brief, shorten
from functionz.values.json_form import Document
from functionz.values.masks import Masker
from functionz.versions import lifecycle
from functionz.versions.release import Release

_NAMESPACE_CHARS = 32
_LISTED_CHARS = 1000
_REMOTE_SERVER = Caller("(remote)", "author")


class RemoteTools:
    """Connects a library to other MCP servers."""

    def __init__(self, database: Database, keys: Keys, release: Release):
        self._database = database
        self._keys = keys
        self._release = release

    def connect(
        self,
        caller: Caller,
        namespace: str,
        url: str,
        allow: Sequence[str],
        secret: str | None,
        approve: bool,
        options: Mapping[str, Any],
    ) -> Server:
        """Add a draft for each allowed tool of a server that is new or has changed. See `Library.connect`."""
        namespace = _check_namespace(namespace)
        # These raise for a bad URL or option, before the server is contacted.
        destination_of(url)
        read_options(options)
        if isinstance(allow, str):
            allow = [allow]
        patterns = [inputs.words(pattern, "pattern") for pattern in allow]

        tools = {tool["name"]: tool for tool in self._list_tools(namespace, url, secret)}
        allowed = _allowed_tools(list(tools), patterns)
        with self._database.snapshot() as connection:
            present = {version.name: version for version in versions.in_namespace(connection, namespace)}
        function_of_tool = function_names(namespace, list(tools))

        warnings = []
        for pattern in patterns:
            if not any(fnmatchcase(tool_name, pattern) for tool_name in tools):
                warnings.append(f"No tool matches {brief(pattern)}.")
        definitions = []
        for tool_name in allowed:
            name = function_of_tool[tool_name]
            earlier = present.get(name)
            warnings += _lost_secret_warnings(earlier, secret)
            try:
                merged_options = _merge_options(earlier, options)
                definitions.append(define_remote(name, url, secret, tools[tool_name], merged_options))
            except InvalidInput as error:
                warnings.append(f"The tool {brief(tool_name)} was left out. {error}")
        still_allowed = {function_of_tool[tool_name] for tool_name in allowed}
        for name in sorted(present.keys() - still_allowed):
            if present[name].live and present[name].definition.remote:
                warnings.append(
                    f"{name} is no longer offered or allowed. It stays until: functionz retire {name}"
                )

        changes = self._release.add(caller, definitions, force=False, as_drafts=True)
        if approve:
            changes = [self._approve_if_undecided(caller, change) for change in changes]
        not_allowed = [tool_name for tool_name in tools if tool_name not in allowed]
        return Server(changes, not_allowed, warnings)

    def _list_tools(self, namespace: str, url: str, secret: str | None) -> list[Document]:
        """Ask the server for its tools. Its bearer token is masked in whatever it answers."""
        from functionz.mcp_client.connection import list_tools

        with self._database.connect() as connection:
            vault = Vault(connection, self._keys)
        if secret:
            vault.limits.check_namespace(namespace, secret)
        held = vault.values_for("The server", [check_secret_name(secret)]) if secret else {}
        masker = Masker(held)
        try:
            with masker.before_shortening():
                tools = list_tools(url, held.get(secret or ""), within(limits.TIMEOUT_SECONDS))
        except TimedOut as error:
            raise Unavailable(masker.text(f"The MCP server at {url} is silent: {error}.")) from None
        except Unavailable as error:
            raise Unavailable(masker.text(str(error))) from None
        masked: Any = masker.value(tools)
        return list(masked)

    def _approve_if_undecided(self, caller: Caller, change: Change) -> Change:
        """Approve a draft only if nobody has decided on any version of the tool. A changed tool needs a look."""
        if change.status != VersionStatus.DRAFT:
            return change
        with self._database.connect() as connection:
            all_versions = versions.all_of(connection, change.name)
        if any(version.status != VersionStatus.DRAFT for version in all_versions):
            return change
        return self._release.approve(caller, Reference(change.name, change.version), note=None, force=False)


def _check_namespace(given: str) -> str:
    namespace = check_name(given)
    if "." in namespace or len(namespace) > _NAMESPACE_CHARS:
        raise InvalidInput(f"A namespace is one identifier, of at most {_NAMESPACE_CHARS} characters.")
    return namespace


def _allowed_tools(tool_names: list[str], patterns: list[str]) -> list[str]:
    allowed = [name for name in tool_names if any(fnmatchcase(name, pattern) for pattern in patterns)]
    if not allowed:
        offers = shorten(", ".join(tool_names), _LISTED_CHARS) or "nothing"
        raise InvalidInput(
            f"Name the tools to allow (--allow), or patterns such as '*'. The server offers: {offers}."
        )
    return allowed


def _lost_secret_warnings(earlier: StoredVersion | None, secret: str | None) -> list[str]:
    if earlier is None or secret:
        return []
    remote = earlier.definition.remote
    if remote and remote.secret:
        return [f"{earlier.name} had the secret {remote.secret}, and now has none."]
    return []


def _merge_options(earlier: StoredVersion | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the given options over those of the tool's earlier version. Raises if the name is a local function's."""
    given = {name: value for name, value in options.items() if value is not None}
    if earlier is None:
        return given
    if earlier.definition.remote:
        return earlier.definition.remote_options() | given
    if earlier.live:
        raise InvalidInput(f"{earlier.name} is a function of this library.")
    return given


def draft_changed_tool(database: Database, approved: Definition, tool: Document) -> None:
    """Store a draft of a remote tool whose server now describes it otherwise than when it was approved."""
    remote = approved.remote
    assert remote is not None
    with suppress(InvalidInput), database.change() as connection:
        changed = define_remote(approved.name, remote.url, remote.secret, tool, approved.remote_options())
        latest = versions.latest(connection, approved.name)
        # A server that changes at every call must not fill the review queue, nor bring back what was rejected.
        if latest is None or latest.status == VersionStatus.DRAFT:
            return
        if latest.definition.content_hash != changed.content_hash:
            lifecycle.draft(connection, _REMOTE_SERVER, changed, Origin())
