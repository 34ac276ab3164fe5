"""Stores whether a function's triggers are paused, whom they run as, and how far its schedule has come."""

import datetime as dt
from dataclasses import dataclass

import sqlalchemy as sa

from functionz.records.automation import Pause
from functionz.store import audit_events
from functionz.store.database import Connection
from functionz.store.tables import functions
from functionz.store.versions import StoredVersion, publish_change


@dataclass(frozen=True, slots=True)
class Sponsor:
    """Whom a version's triggers run as. The local user has no token."""

    name: str
    token_id: int | None


def sponsor_of(connection: Connection, version: StoredVersion) -> Sponsor:
    """Return whoever last adopted an approved version, or else its approver.

    An adoption is kept only as its audit event, so that the audit chain covers it.
    """
    adoption = audit_events.newest(connection, "adopted", str(version.reference))
    if adoption:
        return Sponsor(adoption.actor, adoption.token_id)
    return Sponsor(str(version.decided_by), version.decided_token_id)


def pause_of(connection: Connection, name: str) -> Pause | None:
    """Return who paused a function and when, or None if it is not paused."""
    query = sa.select(functions.c.paused_by, functions.c.paused_at).where(functions.c.name == name)
    row = connection.execute(query).first()
    if row is None or row.paused_at is None:
        return None
    return Pause(row.paused_by, row.paused_at)


def set_pause(connection: Connection, name: str, pause: Pause | None) -> None:
    """Pause a function or, with None, resume it. Call it within `Database.change`."""
    update = functions.update().where(functions.c.name == name)
    if pause:
        connection.execute(update.values(paused_by=pause.by, paused_at=pause.at))
    else:
        connection.execute(update.values(paused_by=None, paused_at=None))
    publish_change(connection, name)


def scheduled_until(connection: Connection, name: str) -> dt.datetime | None:
    """Return the time up to which a function's scheduled times have been dealt with, if that is known."""
    query = sa.select(functions.c.scheduled_until).where(functions.c.name == name)
    moment: dt.datetime | None = connection.scalar(query)
    return moment


def set_scheduled_until(connection: Connection, name: str, moment: dt.datetime) -> None:
    """Note that no scheduled time up to this one is owed a run. Call it within `Database.change`."""
    connection.execute(functions.update().where(functions.c.name == name).values(scheduled_until=moment))
