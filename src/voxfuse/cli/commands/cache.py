"""`voxfuse cache`."""

import typer

from voxfuse.cli.options import Json
from voxfuse.cli.output import print_json

app = typer.Typer(no_args_is_help=True, help="Erase the analysis cache, which holds voiceprints.")


@app.command()
def clear(as_json: Json = False) -> None:
    """Delete every cached analysis. Installed systems and downloads stay."""
    from voxfuse.runtime.cache import cache_folder, clear_cache

    deleted, folder = clear_cache(), cache_folder()
    if as_json:
        return print_json({"folder": str(folder), "deleted": deleted})
    return print(f"Deleted {deleted:,} entries from {folder}")
