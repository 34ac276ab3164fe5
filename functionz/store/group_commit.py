"""Commits together the small writes that threads make at the same time, since a commit costs more than a write."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any

from functionz.store.compiled_statements import CompiledStatement, Row

FollowUp = tuple[CompiledStatement, Sequence[Row]]


@dataclass(slots=True, eq=False)
class Write:
    """One statement, and those that are to follow it if it changes a row."""

    statement: CompiledStatement
    row: Row
    follow_ups: Sequence[FollowUp]
    has_changed: bool | None = None
    """Whether the statement changed a row. It is None until the write has been committed."""

    def run(self, driver_connection: Any, dialect_name: str) -> bool:
        """Run the statements, and return whether the first changed a row."""
        cursor = self.statement.run(driver_connection, dialect_name, [self.row])
        if not cursor.rowcount:
            return False
        for follow_up, rows in self.follow_ups:
            follow_up.run(driver_connection, dialect_name, rows)
        return True


class GroupCommit:
    """Whichever thread gets the database's write lock commits the writes of all that wait for it.

    Nobody waits for a group to form, so a write that is alone is committed at once.
    """

    def __init__(self, write_lock: AbstractContextManager[Any]):
        self._write_lock = write_lock
        self._waiting: deque[Write] = deque()

    def commit(self, write: Write, commit_all: Callable[[list[Write]], None]) -> None:
        """Return once the write is committed. `commit_all` commits some writes in one transaction, or raises."""
        self._waiting.append(write)
        try:
            with self._write_lock:
                if write.has_changed is None:
                    self._commit_waiting(write, commit_all)
        except BaseException:
            # Ctrl-C may have ended the wait for the lock.
            with suppress(ValueError):
                self._waiting.remove(write)
            raise

    def _commit_waiting(self, own: Write, commit_all: Callable[[list[Write]], None]) -> None:
        group = [own]
        while self._waiting:
            try:
                other = self._waiting.popleft()
            except IndexError:
                # Its thread has just given up waiting.
                break
            if other is not own:
                group.append(other)
        try:
            commit_all(group)
        except Exception:
            if len(group) == 1:
                raise
            # The fault may be another write's. Each of the others is tried again by its own thread.
            commit_all([own])
