"""The schema. Tables are prefixed, so that a library can share a database."""

import datetime as dt
import json
from typing import Any

import sqlalchemy as sa

from functionz.values.json_form import dumps

PREFIX = "fz_"


class JsonText(sa.TypeDecorator[Any]):
    """ASCII-escaped JSON in a text column: the one form in which every database keeps NUL, lone
    surrogates and long integers. Users' free text is stored this way too. None is NULL."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class Moment(sa.TypeDecorator[dt.datetime]):
    """An aware time, stored in UTC."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: dt.datetime | None, dialect: sa.Dialect) -> dt.datetime | None:
        return value and value.astimezone(dt.UTC).replace(tzinfo=None)

    def process_result_value(self, value: dt.datetime | None, dialect: sa.Dialect) -> dt.datetime | None:
        return value and value.replace(tzinfo=dt.UTC)


def _index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    """migrations/env.py gives PostgreSQL the same condition. Naming it here would import its dialect at every start."""
    return sa.Index(name, *columns, unique=unique, sqlite_where=sa.text(where))


def _required(name: str, kind: Any, *constraints: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *constraints, nullable=False)


def _while_unfinished(table: str) -> list[sa.schema.SchemaItem]:
    """What `store.work` needs of a table whose rows are jobs."""
    return [
        sa.Column("owner", sa.Text),
        sa.Column("dispatched", sa.Boolean),
        sa.Column("expires_at", Moment),
        sa.Column("cancelled_by", sa.Text),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("idempotency_digest", sa.Text),
        sa.Index(f"{table}_by_status", "status", "id"),
        _index(f"{table}_by_key", "idempotency_key", where="idempotency_key IS NOT NULL", unique=True),
    ]


def _sealed() -> list[sa.schema.SchemaItem]:
    """What `store.sealed` needs of a table that the audit chain covers."""
    return [sa.Column("seal", sa.BigInteger), sa.Column("salt", sa.Text)]


metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_name)s_uq",
        "ck": "%(table_name)s_%(constraint_name)s_ck",
    }
)

# One row. Its revision rises with every change that a cache could miss, and changes take turns on it.
catalog = sa.Table(
    "fz_catalog",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    _required("revision", sa.BigInteger),
)

functions = sa.Table(
    "fz_functions",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    _required("retired", sa.Boolean),
    # Versions up to this one were retired. A new version under the name does not bring them back.
    _required("withdrawn", sa.Integer),
    # The version that stands for the function in lists and in search; see versions.touch.
    _required("shown", sa.Integer),
    _required("revision", sa.BigInteger),
    sa.Index("fz_functions_by_revision", "revision"),
)

# Triggers, made by the migrations, refuse to delete a row or to change its content.
versions = sa.Table(
    "fz_versions",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _required("name", sa.Text, sa.ForeignKey(functions.c.name)),
    _required("number", sa.Integer),
    _required("content_hash", sa.Text),
    _required("definition", JsonText),
    _required("summary", JsonText),
    _required("origin", JsonText),
    _required("created_by", sa.Text),
    _required("created_at", Moment),
    _required("status", sa.Text),
    _required("active", sa.Boolean),
    sa.Column("decided_by", sa.Text),
    sa.Column("decided_token_id", sa.Integer),
    sa.Column("decided_at", Moment),
    sa.Column("note", JsonText),
    *_sealed(),
    sa.UniqueConstraint("name", "number"),
    sa.CheckConstraint("status IN ('draft', 'approved', 'rejected')", name="status"),
    sa.CheckConstraint("NOT active OR status = 'approved'", name="active"),
    _index("fz_versions_one_active", "name", where="active", unique=True),
    sa.Index("fz_versions_by_status", "status", "name"),
)

# By name and not by key, because a dependency may be added after the function that needs it.
dependencies = sa.Table(
    "fz_dependencies",
    metadata,
    sa.Column("version_id", sa.Integer, sa.ForeignKey(versions.c.id), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("pin", sa.Integer),
    sa.Index("fz_dependencies_by_name", "name"),
)

triggers = sa.Table(
    "fz_triggers",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("version_id", sa.Integer, sa.ForeignKey(versions.c.id), primary_key=True),
)

executions = sa.Table(
    "fz_executions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _required("function", sa.Text),
    sa.Column("version", sa.Integer),
    sa.Column("content_hash", sa.Text),
    _required("kind", sa.Text),
    _required("status", sa.Text),
    _required("caller", sa.Text),
    sa.Column("token_id", sa.Integer),
    sa.Column("arguments", JsonText),
    sa.Column("result", JsonText),
    sa.Column("error", JsonText),
    sa.Column("error_code", sa.Text),
    sa.Column("traceback", JsonText),
    sa.Column("output", JsonText),
    sa.Column("parent_id", sa.Text),
    sa.Column("triggered_by", sa.Text),
    sa.Column("request_id", sa.Text),
    _required("started_at", Moment),
    sa.Column("finished_at", Moment),
    sa.Column("duration_ms", sa.Float),
    sa.Column("confinement", sa.Text),
    sa.Column("environment", JsonText),
    sa.Column("dependencies", JsonText),
    _required("reported_by_worker", sa.Boolean),
    sa.Column("unlisted_calls", JsonText),
    sa.Column("files_in", JsonText),
    sa.Column("files", JsonText),
    sa.Column("notes", JsonText),
    sa.Column("trigger", sa.Text),
    sa.Column("chain_id", sa.Text),
    sa.Column("ancestry", JsonText),
    sa.Column("retry_of", sa.Text),
    _required("attempt", sa.Integer),
    sa.Column("confirmed_by", sa.Text),
    # Encrypted and unmasked, and cleared when the execution ends.
    sa.Column("inputs", sa.Text),
    *_while_unfinished("fz_executions"),
    *_sealed(),
    sa.Column("on_behalf_of", sa.Text),
    # NULL where they are kept.
    sa.Column("payloads", sa.Text),
    sa.Column("sources", JsonText),
    sa.Column("replay_of", sa.Text),
    _index("fz_executions_unsealed", "id", where="seal IS NULL"),
    sa.Index("fz_executions_by_function", "function", "id"),
    _index("fz_executions_by_chain", "chain_id", where="triggered_by IS NOT NULL"),
    _index("fz_executions_by_parent", "parent_id", "id", where="parent_id IS NOT NULL"),
    _index("fz_executions_by_token", "token_id", "id", where="token_id IS NOT NULL"),
)

files = sa.Table(
    "fz_files",
    metadata,
    sa.Column("execution_id", sa.Text, sa.ForeignKey(executions.c.id), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    _required("content", sa.LargeBinary),
)

requests = sa.Table(
    "fz_requests",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _required("fingerprint", sa.Text),
    _required("status", sa.Text),
    sa.Column("token_id", sa.Integer),
    sa.Column("function", sa.Text),
    sa.Column("version", sa.Integer),
    _required("kind", sa.Text),
    sa.Column("outcome", sa.Text),
    _required("model_calls", sa.Integer),
    _required("tokens", sa.BigInteger),
    sa.Column("cost", sa.Float),
    _required("details", JsonText),
    # The files that were handed in: encrypted, and cleared when the request ends.
    sa.Column("inputs", sa.Text),
    _required("created_at", Moment),
    sa.Column("finished_at", Moment),
    *_while_unfinished("fz_requests"),
    *_sealed(),
    _index("fz_requests_unsealed", "id", where="seal IS NULL"),
    sa.Index("fz_requests_by_fingerprint", "fingerprint", "id"),
)

# Requests that a function is known to serve, in the requesters' words. Search finds it by these too.
phrasings = sa.Table(
    "fz_phrasings",
    metadata,
    sa.Column("name", sa.Text, sa.ForeignKey(functions.c.name), primary_key=True),
    sa.Column("text_hash", sa.Text, primary_key=True),
    _required("text", JsonText),
    _required("created_at", Moment),
)

model_calls = sa.Table(
    "fz_model_calls",
    metadata,
    sa.Column("request_id", sa.Text, sa.ForeignKey(requests.c.id), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    _required("purpose", sa.Text),
    _required("model", sa.Text),
    _required("messages", JsonText),
    _required("reply", JsonText),
    _required("tokens", sa.Integer),
    sa.Column("cost", sa.Float),
)

audit = sa.Table(
    "fz_audit",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _required("at", Moment),
    _required("actor", sa.Text),
    sa.Column("token_id", sa.Integer),
    _required("action", sa.Text),
    _required("subject", sa.Text),
    _required("details", JsonText),
    *_sealed(),
)

chain = sa.Table(
    "fz_chain",
    metadata,
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    _required("at", sa.Text),
    _required("kind", sa.Text),
    _required("bound", sa.Text),
    _required("digest", sa.Text),
    _required("key_id", sa.Integer),
    _required("mac", sa.Text),
    sa.Column("entries", sa.Text),
)

# Encrypted with the key that is kept outside the database, so that rotating it leaves the chain as it is.
chain_keys = sa.Table(
    "fz_chain_keys", metadata, sa.Column("id", sa.Integer, primary_key=True), _required("wrapped", sa.Text)
)

terms = sa.Table(
    "fz_terms",
    metadata,
    sa.Column("term", sa.BigInteger, primary_key=True),
    sa.Column("execution_id", sa.Text, primary_key=True),
    sqlite_with_rowid=False,
)

usage = sa.Table(
    "fz_usage",
    metadata,
    sa.Column("function", sa.Text, primary_key=True),
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("nested", sa.Boolean, primary_key=True),
    sa.Column("failed", sa.Boolean, primary_key=True),
    sa.Column("bucket", sa.Integer, primary_key=True),
    _required("calls", sa.BigInteger),
)

sessions = sa.Table(
    "fz_sessions",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    _required("kind", sa.Text),
    _required("name", sa.Text),
    sa.Column("token_id", sa.Integer),
    _required("expires_at", Moment),
)

tokens = sa.Table(
    "fz_tokens",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _required("name", sa.Text),
    _required("digest", sa.Text),
    _required("role", sa.Text),
    _required("allow", JsonText),
    _required("deny", JsonText),
    _required("created_at", Moment),
    sa.Column("expires_at", Moment),
    sa.Column("revoked_at", Moment),
    sa.UniqueConstraint("digest"),
    _index("fz_tokens_one_live", "name", where="revoked_at IS NULL", unique=True),
)

secrets = sa.Table(
    "fz_secrets",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    _required("ciphertext", sa.Text),
    _required("set_by", sa.Text),
    _required("set_at", Moment),
)

# Each running `serve` and `worker`.
processes = sa.Table(
    "fz_processes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("port", sa.Integer),
    _required("seen_at", Moment),
)

embeddings = sa.Table(
    "fz_embeddings",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("text_hash", sa.Text, primary_key=True),
    _required("vector", sa.LargeBinary),
)
