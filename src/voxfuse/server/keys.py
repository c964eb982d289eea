"""API keys and the sign-in link.

The store holds only the hashes of keys, and a change counts from the next request.
"""

import hashlib
import hmac
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, insert, select, update

from voxfuse.errors import InputError
from voxfuse.server.policy import SIGN_IN_MINUTES, Scope
from voxfuse.store.db import tables
from voxfuse.store.db.database import Database
from voxfuse.store.db.records import add_event, checked_text

FIRST = "first"
_keys = tables.api_keys.c


@dataclass(frozen=True)
class Key:
    name: str
    scopes: tuple[Scope, ...]
    created: str
    revoked: str | None

    def allows(self, scope: Scope) -> bool:
        return scope in self.scopes or Scope.ADMIN in self.scopes


class SignInLink:
    """A token that is exchanged once, soon after the start, for an administrator's key.

    Neither is stored, so both end with the process at the latest. Use it from the event loop.
    """

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        self.key = Key("sign-in link", (Scope.ADMIN,), tables.timestamp(), None)
        self._deadline = time.time() + 60 * SIGN_IN_MINUTES
        self._secret: str | None = None

    def redeem(self, token: str) -> str | None:
        """Return the key's secret, or None if the token is wrong, used or too old."""
        if time.time() > self._deadline or not _equal(token, self.token):
            return None
        self._deadline, self._secret = 0, _new_secret()
        return self._secret

    def sign_out(self) -> None:
        self._secret = None

    def find_key(self, secret: str) -> Key | None:
        return self.key if self._secret and _equal(secret, self._secret) else None


def create_key(database: Database, name: str, scopes: Sequence[Scope], *, actor: str) -> str:
    """Make a key and return its secret, which is not stored."""
    name = checked_text(name, "key's name")
    with database.writing() as connection:
        tables.lock_state(connection)
        if _stored(connection, _keys.name == name):
            raise InputError(f"there is a key named {name!r} already, in use or revoked")
        return _add(connection, name, scopes, actor)


def create_first_key(database: Database, *, actor: str) -> str | None:
    """Make an administrator's key, unless the store has ever had a key."""
    with database.writing() as connection:
        tables.lock_state(connection)
        return None if _stored(connection) else _add(connection, FIRST, [Scope.ADMIN], actor)


def list_keys(database: Database) -> list[Key]:
    with database.reading() as connection:
        return _stored(connection)


def revoke_key(database: Database, name: str, *, actor: str) -> Key:
    name = checked_text(name, "key's name")
    with database.writing() as connection:
        change = update(tables.api_keys).where(_keys.name == name, _keys.revoked.is_(None))
        if connection.execute(change.values(revoked=tables.timestamp())).rowcount:
            add_event(connection, actor, "revoke key", outcome=name)
        if found := _stored(connection, _keys.name == name):
            return found[0]
    raise InputError("there is no key of that name; `voxfuse keys list` shows the names")


def find_key(database: Database, secret: str) -> Key | None:
    """Return the unrevoked key with this secret. The search's time tells only of its hash."""
    with database.reading() as connection:
        found = _stored(connection, _keys.hash == _hashed(secret), _keys.revoked.is_(None))
    return found[0] if found else None


def _add(connection: Connection, name: str, scopes: Sequence[Scope], actor: str) -> str:
    secret = _new_secret()
    row = {"name": name, "hash": _hashed(secret), "scopes": sorted(set(scopes))}
    connection.execute(insert(tables.api_keys), row | {"created": tables.timestamp()})
    add_event(connection, actor, "create key", outcome=name)
    return secret


def _stored(connection: Connection, *which: ColumnElement[bool]) -> list[Key]:
    query = select(tables.api_keys).where(*which).order_by(_keys.created, _keys.name)
    rows = connection.execute(query)
    return [Key(row.name, tuple(map(Scope, row.scopes)), row.created, row.revoked) for row in rows]


def _new_secret() -> str:
    return f"vf_{secrets.token_urlsafe(32)}"


def _equal(first: str, second: str) -> bool:
    return hmac.compare_digest(_hashed(first), _hashed(second))


def _hashed(secret: str) -> str:
    """Return the SHA-256. A secret has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()
