"""What both scripts that freeze a release need. It runs on that release's source, as they do."""

import io
import json
from contextlib import redirect_stdout
from pathlib import Path

from voxfuse.cli.app import main


def run(command):
    with redirect_stdout(io.StringIO()) as out:
        try:
            main(command.split())
        except SystemExit as stop:
            return stop.code or 0, out.getvalue()


def must(command):
    status, out = run(command)
    assert status == 0, command
    return out


def results(commands, options="", *, left_out):
    """Return each command's status and JSON, less the keys that `left_out(an object)` names."""

    def kept(fields):
        return {key: value for key, value in fields.items() if key not in left_out(fields)}

    found = {}
    for command in commands:
        status, out = run(f"{command} --json {options}")
        document = json.loads(out.replace(f"{Path.cwd()}/", ""), object_hook=kept)
        found[command] = {"status": status, "json": document}
    return found


def write_documents(folder, documents):
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document, indent=1) + "\n")
