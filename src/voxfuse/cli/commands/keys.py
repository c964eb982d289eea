"""`voxfuse keys`."""

import sys
from dataclasses import asdict
from typing import Annotated

import typer

from voxfuse.cli.options import ACTOR, Json, StoreLocation, StoreSystem, existing_store
from voxfuse.cli.output import print_json, print_result, print_table
from voxfuse.server.policy import Scope

app = typer.Typer(no_args_is_help=True, help="Make and revoke the keys of `voxfuse serve`.")

KeyName = Annotated[str, typer.Argument(help="What the audit table calls the key.")]


@app.command()
def create(
    name: KeyName,
    scope: Annotated[list[Scope], typer.Option(help="What the key may do; may be repeated.")],
    store: StoreLocation = None,
    system: StoreSystem = None,
    as_json: Json = False,
) -> None:
    """Make a key and print it. Only its hash is kept, so it is shown this once."""
    from voxfuse.server.keys import create_key
    from voxfuse.store.db.records import checked_text
    from voxfuse.store.store import Store

    name = checked_text(name, "key's name")
    with Store(store, system=system) as opened:
        secret = create_key(opened.database, name, scope, actor=ACTOR)
    if as_json:
        return print_json({"name": name, "scopes": sorted(set(scope)), "key": secret})
    print(f"A key for {opened.database.location.name}, shown only this once:", file=sys.stderr)
    return print(secret)


@app.command("list")
def show(store: StoreLocation = None, as_json: Json = False) -> None:
    """List the keys' names and scopes."""
    from voxfuse.server.keys import list_keys

    with existing_store(store) as opened:
        keys = list_keys(opened.database)
    if as_json:
        return print_json(list(map(asdict, keys)))
    return print_table(
        ["Key", "scopes", "created", "revoked"],
        (
            [key.name, " ".join(key.scopes), key.created[:10], (key.revoked or "-")[:10]]
            for key in keys
        ),
    )


@app.command()
def revoke(name: KeyName, store: StoreLocation = None, as_json: Json = False) -> None:
    """End a key. A running service refuses it from its next request."""
    from voxfuse.server.keys import revoke_key

    with existing_store(store) as opened:
        key = revoke_key(opened.database, name, actor=ACTOR)
    print_result(key, f"Revoked {key.name}", as_json=as_json)
