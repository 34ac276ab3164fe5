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
from functionz.records.functions import Server
from functionz.records.statuses import VersionStatus
from functionz.sandbox.process import within
from functionz.store import versions
from functionz.store.database import Database
from functionz.store.versions import Origin
from functionz.values import inputs
from functionz.values.display import brief, shorten
from functionz.values.json_form import Json
from functionz.values.masks import Masker
from functionz.versions import lifecycle
from functionz.versions.release import Release

_NAMESPACE_CHARS = 32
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
        if "." in (namespace := check_name(namespace)) or len(namespace) > _NAMESPACE_CHARS:
            raise InvalidInput(f"A namespace is one identifier, of at most {_NAMESPACE_CHARS} characters.")
        destination_of(url)
        read_options(options)
        patterns = [inputs.words(one, "pattern") for one in ([allow] if isinstance(allow, str) else allow)]
        tools = {tool["name"]: tool for tool in self._listed(url, secret)}
        allowed = [name for name in tools if any(fnmatchcase(name, pattern) for pattern in patterns)]
        if not allowed:
            offers = shorten(", ".join(tools), 1000) or "nothing"
            raise InvalidInput(
                f"Name the tools to allow (--allow), or patterns such as '*'. The server offers: {offers}."
            )
        with self._database.snapshot() as connection:
            present = {v.name: v for v in versions.in_namespace(connection, namespace)}
        names, warnings = function_names(namespace, list(tools)), []
        warnings += [
            f"No tool matches {brief(pattern)}."
            for pattern in patterns
            if not any(fnmatchcase(t, pattern) for t in tools)
        ]
        definitions: list[Definition] = []
        for tool in allowed:
            known = present.get(names[tool])
            try:
                if known and known.live and not known.definition.remote:
                    raise InvalidInput(f"{known.name} is a function of this library.")
                if known and known.definition.remote and known.definition.remote.secret and not secret:
                    warnings.append(
                        f"{known.name} had the secret {known.definition.remote.secret}, and now has none."
                    )
                kept = known.definition.remote_options() if known and known.definition.remote else {}
                given = {name: value for name, value in options.items() if value is not None}
                definitions.append(define_remote(names[tool], url, secret, tools[tool], kept | given))
            except InvalidInput as error:
                warnings.append(f"The tool {brief(tool)} was left out. {error}")
        for name in sorted(present.keys() - map(names.get, allowed)):
            if present[name].live and present[name].definition.remote:
                warnings.append(
                    f"{name} is no longer offered or allowed. It stays until: functionz retire {name}"
                )
        added = self._release.add(caller, definitions, False, as_drafts=True)
        for place, change in enumerate(added):
            if approve and change.status == VersionStatus.DRAFT:
                with self._database.connect() as connection:
                    undecided = all(
                        v.status == VersionStatus.DRAFT for v in versions.all_of(connection, change.name)
                    )
                if undecided:
                    added[place] = self._release.approve(
                        caller, Reference(change.name, change.version), None, False
                    )
        return Server(added, [name for name in tools if name not in allowed], warnings)

    def _listed(self, url: str, secret: str | None) -> list[Json]:
        from functionz.mcp_client.connection import list_tools

        with self._database.connect() as connection:
            vault = Vault(connection, self._keys)
        held = vault.values_for("The server", [check_secret_name(secret)]) if secret else {}
        masker = Masker(held)
        try:
            with masker.before_shortening():
                tools = list_tools(url, held.get(secret or ""), within(limits.TIMEOUT_SECONDS))
        except (TimedOut, Unavailable) as error:
            cause = (
                f"The MCP server at {url} is silent: {error}." if isinstance(error, TimedOut) else str(error)
            )
            raise Unavailable(masker.text(cause)) from None
        return list(masker.value(tools))


def draft_changed_tool(database: Database, approved: Definition, tool: Json) -> None:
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
