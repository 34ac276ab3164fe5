"""Lets a library go on without a key that is lost for good, and puts on record what went with the key."""

from functionz.access.callers import Caller
from functionz.access.key_source import new_key
from functionz.access.keys import Keys, opens
from functionz.audit.chain import Chain, accepted_links, digest_of_links
from functionz.errors import Conflict, WrongKey
from functionz.jobs import recovery
from functionz.records.audit import KeyLoss
from functionz.store import chain_links, processes, secrets
from functionz.store.database import Connection, Database, lock_chain, next_revision

_ABANDON_REASON = "Its inputs were encrypted with a key that has been lost."


def forget_lost_key(database: Database, keys: Keys, chain: Chain, caller: Caller, dry_run: bool) -> KeyLoss:
    """Give up whatever the keys at hand do not open, in one transaction. Make a key if there is none."""
    if dry_run:
        with database.snapshot() as connection:
            return _assess(connection, keys, chain, dry_run)
    with database.change() as connection:
        lock_chain(connection)
        loss = _assess(connection, keys, chain, dry_run)
        _check_no_server_is_running(connection)
        if not keys.source.read_or_nothing():
            keys.source.put_first([new_key()])
        _give_up(connection, chain, caller, loss)
    return loss


def _check_no_server_is_running(connection: Connection) -> None:
    if any(processes.servers(connection).values()):
        raise Conflict(
            "A server or a worker is using this library, and may have the key. "
            "Look for it there. If it is lost there too, stop them all first."
        )


def _give_up(connection: Connection, chain: Chain, caller: Caller, loss: KeyLoss) -> None:
    """Delete the unreadable secrets, end the unreadable jobs, accept the links, and record all that."""
    for name in loss.secrets:
        secrets.delete(connection, name)
    recovery.abandon(connection, loss.executions, loss.requests, _ABANDON_REASON)
    _accept_unproven_links(connection, chain)
    next_revision(connection)
    caller.record(
        connection,
        "key_forgotten",
        "library",
        secrets=loss.secrets,
        executions=len(loss.executions),
        requests=len(loss.requests),
        links=loss.links,
    )


def _assess(connection: Connection, keys: Keys, chain: Chain, dry_run: bool) -> KeyLoss:
    """Return what the keys at hand do not open. Raises Conflict if no key is lost."""
    held = _keys_at_hand(keys)
    _check_not_in_the_file(connection, keys, held)
    unreadable: dict[str, list[str]] = {"secret": [], "execution": [], "request": []}
    for value in secrets.encrypted_values(connection):
        if not opens(held, value.ciphertext):
            unreadable[value.kind].append(value.name)
    link_count = len(_unproven_links(connection, chain))
    if not link_count and not any(unreadable.values()) and not chain.lost_key_ids(connection):
        raise Conflict(f"No key is lost: nothing in this library needs one that {keys.source.name} lacks.")
    return KeyLoss(
        dry_run=dry_run,
        secrets=unreadable["secret"],
        executions=unreadable["execution"],
        requests=unreadable["request"],
        links=link_count,
    )


def _check_not_in_the_file(connection: Connection, keys: Keys, held: list[str]) -> None:
    """Raise Conflict if a key that seems lost is in the key file, which the environment variable overrides."""
    file_keys = keys.source.outranked()
    ciphertexts = [value.ciphertext for value in secrets.encrypted_values(connection)]
    signing_keys = chain_links.wrapped_keys(connection).values()
    for ciphertext in (*signing_keys, *ciphertexts):
        if opens(file_keys, ciphertext) and not opens(held, ciphertext):
            raise Conflict(
                f"The key is not lost: it is in {keys.source.file}. Unset {keys.source.name}, or add that key to it."
            )


def _keys_at_hand(keys: Keys) -> list[str]:
    """Return the keys that this process has.

    A damaged file counts as no key. One that merely cannot be read is not lost, so that error stands.
    """
    try:
        return keys.source.read()
    except WrongKey:
        if not keys.source.is_file:
            raise
        return []


def _unproven_links(connection: Connection, chain: Chain) -> dict[int, int]:
    """Return the links that cannot be checked and were not accepted earlier: each one's key, by its number."""
    held = chain.held_keys(connection)
    accepted = accepted_links(connection, held)
    return {
        link.number: link.key_id
        for link in chain_links.links(connection)
        if link.key_id not in held and link.number not in accepted
    }


def _accept_unproven_links(connection: Connection, chain: Chain) -> None:
    """Drop the lost signing keys, and sign a digest of their links, so that any later change to those shows."""
    key_ids = sorted(set(_unproven_links(connection, chain).values()))
    chain_links.remove_keys(connection, chain.lost_key_ids(connection))
    if key_ids:
        last_number, _ = chain_links.head(connection)
        links = chain_links.signed_with(connection, key_ids, before=last_number + 1)
        chain.append(connection, "key_loss", {"keys": key_ids, "digest": digest_of_links(links)})
