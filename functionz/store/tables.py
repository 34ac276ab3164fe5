"""Declares the schema. Tables are prefixed, so that a library can share a database."""

import datetime as dt
import json
from typing import Any

import sqlalchemy as sa

from functionz.values.json_form import text_of

PREFIX = "fz_"

# A database uses a partial index only if a query repeats the index's condition word for word.
IS_WAITING = "status IN ('queued', 'awaiting_confirmation')"
IS_READY = "status = 'queued' AND owner IS NULL AND dispatched IS NOT FALSE"


class JsonText(sa.TypeDecorator[Any]):
    """A text column that holds ASCII-escaped JSON. None is NULL.

    That is the one form in which every database keeps NUL, lone surrogates and long integers. So users' free text
    is stored this way too.
    """

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        """Return the text to store for a value."""
        return None if value is None else text_of(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        """Return the value of stored text."""
        return None if value is None else json.loads(value)


class UtcDateTime(sa.TypeDecorator[dt.datetime]):
    """A column that holds an aware time, stored in UTC without its zone."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: dt.datetime | None, dialect: sa.Dialect) -> dt.datetime | None:
        """Return the naive UTC time to store."""
        if value is None:
            return None
        return value.astimezone(dt.UTC).replace(tzinfo=None)

    def process_result_value(self, value: dt.datetime | None, dialect: sa.Dialect) -> dt.datetime | None:
        """Return a stored time as an aware one."""
        if value is None:
            return None
        return value.replace(tzinfo=dt.UTC)


def _partial_index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    """Return an index of the rows that meet a condition.

    migrations/env.py gives PostgreSQL the same condition. Naming it here would import its dialect at every start.
    """
    return sa.Index(name, *columns, unique=unique, sqlite_where=sa.text(where))


def _required(name: str, column_type: Any, *constraints: Any) -> sa.Column[Any]:
    return sa.Column(name, column_type, *constraints, nullable=False)


def _job_columns(table: str) -> list[sa.schema.SchemaItem]:
    """Return the columns and indexes that `store.unfinished` needs of a table whose rows are jobs."""
    return [
        sa.Column("owner", sa.Text),
        sa.Column("dispatched", sa.Boolean),
        sa.Column("expires_at", UtcDateTime),
        sa.Column("cancelled_by", sa.Text),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("idempotency_digest", sa.Text),
        sa.Index(f"{table}_by_status", "status", "id"),
        _partial_index(
            f"{table}_by_key", "idempotency_key", where="idempotency_key IS NOT NULL", unique=True
        ),
    ]


def _seal_columns() -> list[sa.schema.SchemaItem]:
    """Return the columns of a table that the audit chain covers: the number of a row's link, and its salt."""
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
    # The version that stands for the function in lists and in search; see versions.FunctionState.
    _required("shown", sa.Integer),
    _required("revision", sa.BigInteger),
    sa.Column("paused_by", sa.Text),
    sa.Column("paused_at", UtcDateTime),
    # Each time of its schedule up to this one has been run, or is on record as skipped or missed.
    sa.Column("scheduled_until", UtcDateTime),
    sa.Index("fz_functions_by_revision", "revision"),
)

# What each function keeps in `functionz.state`.
states = sa.Table(
    "fz_states",
    metadata,
    sa.Column("name", sa.Text, sa.ForeignKey(functions.c.name), primary_key=True),
    _required("content", JsonText),
    _required("changed_at", UtcDateTime),
    sa.Column("execution_id", sa.Text),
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
    _required("created_at", UtcDateTime),
    _required("status", sa.Text),
    _required("active", sa.Boolean),
    sa.Column("decided_by", sa.Text),
    sa.Column("decided_token_id", sa.Integer),
    sa.Column("decided_at", UtcDateTime),
    sa.Column("note", JsonText),
    *_seal_columns(),
    sa.UniqueConstraint("name", "number"),
    sa.CheckConstraint("status IN ('draft', 'approved', 'rejected')", name="status"),
    sa.CheckConstraint("NOT active OR status = 'approved'", name="active"),
    _partial_index("fz_versions_one_active", "name", where="active", unique=True),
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
    _required("started_at", UtcDateTime),
    sa.Column("finished_at", UtcDateTime),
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
    *_job_columns("fz_executions"),
    *_seal_columns(),
    sa.Column("on_behalf_of", sa.Text),
    # "withheld" or "erased", and NULL where the payloads are kept.
    sa.Column("payloads", sa.Text),
    sa.Column("sources", JsonText),
    sa.Column("replay_of", sa.Text),
    sa.Column("background", sa.Boolean),
    sa.Column("headers", JsonText),
    sa.Column("not_before", UtcDateTime),
    # For one that was queued, how many runs of its function may go on at once.
    sa.Column("concurrency", sa.Integer),
    # For a block, how many executions it holds. See `blocks`.
    sa.Column("row_count", sa.Integer),
    _partial_index("fz_executions_queued", "function", "id", where="status = 'queued'"),
    # These two begin with the status so that SQLite prefers them to the index of a token's whole history.
    _partial_index("fz_executions_waiting", "status", "token_id", where=IS_WAITING),
    _partial_index("fz_executions_ready", "status", "token_id", "id", where=IS_READY),
    _partial_index("fz_executions_triggered", "function", "id", where='"trigger" IS NOT NULL'),
    _partial_index("fz_executions_by_retry", "retry_of", where="retry_of IS NOT NULL"),
    _partial_index("fz_executions_unsealed", "id", where="seal IS NULL"),
    sa.Index("fz_executions_by_function", "function", "id"),
    _partial_index("fz_executions_by_chain", "chain_id", where="triggered_by IS NOT NULL"),
    _partial_index("fz_executions_by_parent", "parent_id", "id", where="parent_id IS NOT NULL"),
    _partial_index("fz_executions_by_token", "token_id", "id", where="token_id IS NOT NULL"),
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
    _required("created_at", UtcDateTime),
    sa.Column("finished_at", UtcDateTime),
    *_job_columns("fz_requests"),
    *_seal_columns(),
    _partial_index("fz_requests_unsealed", "id", where="seal IS NULL"),
    sa.Index("fz_requests_by_fingerprint", "fingerprint", "id"),
)

# Requests that a function is known to serve, in the requesters' words. Search finds it by these too.
phrasings = sa.Table(
    "fz_phrasings",
    metadata,
    sa.Column("name", sa.Text, sa.ForeignKey(functions.c.name), primary_key=True),
    sa.Column("text_hash", sa.Text, primary_key=True),
    _required("text", JsonText),
    _required("created_at", UtcDateTime),
)

# Examples that requesters have confirmed for a version that was stored before. A version itself never changes.
answers = sa.Table(
    "fz_answers",
    metadata,
    sa.Column("version_id", sa.Integer, sa.ForeignKey(versions.c.id), primary_key=True),
    sa.Column("call_hash", sa.Text, primary_key=True),
    _required("example", JsonText),
    _required("created_at", UtcDateTime),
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
    _required("at", UtcDateTime),
    _required("actor", sa.Text),
    sa.Column("token_id", sa.Integer),
    _required("action", sa.Text),
    _required("subject", sa.Text),
    _required("details", JsonText),
    *_seal_columns(),
    sa.Index("fz_audit_by_subject", "subject", "id"),
)

# The links of the audit chain; see store.chain_links.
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

# The inverted index of sealed executions; see store.search_terms.
terms = sa.Table(
    "fz_terms",
    metadata,
    sa.Column("term", sa.BigInteger, primary_key=True),
    sa.Column("execution_id", sa.Text, primary_key=True),
    sqlite_with_rowid=False,
)

# Counts of calls, which outlast pruning; see store.usage.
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
    _required("expires_at", UtcDateTime),
)

# A row with an issuer and a subject is a person; see access.people.
tokens = sa.Table(
    "fz_tokens",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _required("name", sa.Text),
    _required("digest", sa.Text),
    _required("role", sa.Text),
    _required("allow", JsonText),
    _required("deny", JsonText),
    _required("created_at", UtcDateTime),
    sa.Column("expires_at", UtcDateTime),
    sa.Column("revoked_at", UtcDateTime),
    sa.Column("issuer", sa.Text),
    sa.Column("subject", sa.Text),
    sa.Column("confirmed_at", UtcDateTime),
    sa.UniqueConstraint("digest"),
    sa.Index("fz_tokens_by_person", "issuer", "subject", "id"),
    _partial_index("fz_tokens_one_live", "name", where="revoked_at IS NULL", unique=True),
)

secrets = sa.Table(
    "fz_secrets",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    _required("ciphertext", sa.Text),
    _required("set_by", sa.Text),
    _required("set_at", UtcDateTime),
    # Patterns for the functions that may be granted it, or NULL for all.
    sa.Column("allow", JsonText),
)

# What each set of requirements was resolved to. The environments themselves are on each machine's disk.
locks = sa.Table(
    "fz_locks",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    _required("manifest", JsonText),
    _required("text", sa.Text),
)

# Each running `serve` and `worker`.
processes = sa.Table(
    "fz_processes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("port", sa.Integer),
    _required("seen_at", UtcDateTime),
)

embeddings = sa.Table(
    "fz_embeddings",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("text_hash", sa.Text, primary_key=True),
    _required("vector", sa.LargeBinary),
)
