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

_REASON = "Its inputs were encrypted with a key that has been lost."


def forget_lost_key(database: Database, keys: Keys, signer: Chain, caller: Caller, dry_run: bool) -> KeyLoss:
    """Give up whatever the keys at hand do not open, in one transaction. Make a key if there is none."""
    if dry_run:
        with database.snapshot() as connection:
            return _assess(connection, keys, signer, dry_run)
    with database.change() as connection:
        lock_chain(connection)
        loss = _assess(connection, keys, signer, dry_run)
        if any(processes.servers(connection).values()):
            raise Conflict(
                "A server or a worker is using this library, and may have the key. "
                "Look for it there. If it is lost there too, stop them all first."
            )
        if not keys.source.read_or_nothing():
            keys.source.put_first([new_key()])
        for name in loss.secrets:
            secrets.delete(connection, name)
        recovery.abandon(connection, loss.executions, loss.requests, _REASON)
        _accept_unproven_links(connection, signer)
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
    return loss


def _assess(connection: Connection, keys: Keys, signer: Chain, dry_run: bool) -> KeyLoss:
    held = _keys_at_hand(keys)
    _check_not_in_the_file(connection, keys, held)
    unreadable: dict[str, list[str]] = {"secret": [], "execution": [], "request": []}
    for value in secrets.encrypted_values(connection):
        if not opens(held, value.ciphertext):
            unreadable[value.kind].append(value.name)
    links = len(_unproven_links(connection, signer))
    if not links and not any(unreadable.values()) and not signer.lost_keys(connection):
        raise Conflict(f"No key is lost: nothing in this library needs one that {keys.source.name} lacks.")
    return KeyLoss(dry_run, unreadable["secret"], unreadable["execution"], unreadable["request"], links)


def _check_not_in_the_file(connection: Connection, keys: Keys, held: list[str]) -> None:
    """Raise Conflict if a key that seems lost is only outranked by the variable."""
    in_the_file = keys.source.outranked()
    encrypted = [value.ciphertext for value in secrets.encrypted_values(connection)]
    for ciphertext in (*chain_links.wrapped_keys(connection).values(), *encrypted):
        if opens(in_the_file, ciphertext) and not opens(held, ciphertext):
            raise Conflict(
                f"The key is not lost: it is in {keys.source.file}. Unset {keys.source.name}, or add that key to it."
            )


def _keys_at_hand(keys: Keys) -> list[str]:
    """A damaged file counts as no key. One that merely cannot be read is not lost, so that error stands."""
    try:
        return keys.source.read()
    except WrongKey:
        if not keys.source.is_file:
            raise
        return []


def _unproven_links(connection: Connection, signer: Chain) -> dict[int, int]:
    """Map each link that can be neither checked nor found among those accepted earlier to its key."""
    held = signer.held_keys(connection)
    accepted = accepted_links(connection, held)
    return {
        link.number: link.key_id
        for link in chain_links.links(connection)
        if link.key_id not in held and link.number not in accepted
    }


def _accept_unproven_links(connection: Connection, signer: Chain) -> None:
    """Drop the lost signing keys, and sign a digest of their links, so that any later change to those shows."""
    key_ids = sorted(set(_unproven_links(connection, signer).values()))
    chain_links.remove_keys(connection, signer.lost_keys(connection))
    if key_ids:
        last, _ = chain_links.last(connection)
        links = chain_links.signed_with(connection, key_ids, last + 1)
        signer.append(connection, "key_loss", {"keys": key_ids, "digest": digest_of_links(links)})
