"""`voxfuse serve`."""

import sys
from typing import Annotated

import typer

from voxfuse.cli.options import ACTOR, Far, Json, StoreLocation, StoreSystem, Threshold
from voxfuse.cli.output import warn
from voxfuse.errors import InputError, needs_extra
from voxfuse.server.policy import Policy
from voxfuse.server.running import (
    LOOPBACK,
    is_loopback,
    require_server_extra,
    run_server,
    take_port,
)

_DEFAULT_JOBS_AT_MOST = 4


def serve(
    store: StoreLocation = None,
    system: StoreSystem = None,
    host: Annotated[str, typer.Option(help="The address to serve on.")] = LOOPBACK,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    far: Far = None,
    threshold: Threshold = None,
    require_challenge: Annotated[
        bool,
        typer.Option("--require-challenge", help="Verify only those who say a challenge's digits."),
    ] = False,
    trusted_camera: Annotated[
        bool,
        typer.Option(
            "--trusted-camera",
            help="Let a face lower what the voice must reach. Only if no picture can fool it.",
        ),
    ] = False,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="Requests analysed at once.", show_default="the cores, up to 4"),
    ] = None,
    max_megabytes: Annotated[
        int, typer.Option(min=1, help="The largest request.")
    ] = Policy.max_megabytes,
    max_seconds: Annotated[
        int, typer.Option(min=1, max=600, help="The longest recording.")
    ] = Policy.max_seconds,
    max_failures: Annotated[
        int, typer.Option(min=1, max=10**9, help="Rejections that lock a speaker.")
    ] = Policy.max_failures,
    failure_minutes: Annotated[
        int, typer.Option(min=1, max=10**6, help="How long a rejection counts.")
    ] = Policy.failure_minutes,
    sign_in: Annotated[
        bool | None,
        typer.Option(
            "--sign-in/--no-sign-in",
            help="On loopback, print a link that signs in once as administrator.",
            show_default="on a terminal",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Serve compare, diarize, embed and a store over HTTP, with a page to use them.

    Every operation needs a key. The first start makes one, and shows it once.
    """
    require_server_extra()
    from loky import cpu_count

    from voxfuse.features.speech.alignment import has_aligner
    from voxfuse.kernels import preloading
    from voxfuse.server.keys import SignInLink, create_first_key, list_keys
    from voxfuse.server.service import service_app
    from voxfuse.store.decision import verify_threshold
    from voxfuse.store.store import Store

    if require_challenge and not has_aligner():
        raise InputError(f"--require-challenge {needs_extra('align')}")
    policy = Policy(
        jobs=jobs or min(cpu_count(), _DEFAULT_JOBS_AT_MOST),
        max_megabytes=max_megabytes,
        max_seconds=max_seconds,
        max_failures=max_failures,
        failure_minutes=failure_minutes,
        far=far,
        threshold=threshold,
        require_challenge=require_challenge,
        trusted_camera=trusted_camera,
    )
    with take_port(host, port) as listener, Store(store, system=system) as opened:
        sign_in = sys.stdout.isatty() if sign_in is None else sign_in
        link = SignInLink() if sign_in and is_loopback(listener) else None
        with preloading():
            verify_threshold(opened.system, far=far, threshold=threshold)
            app = service_app(opened, policy, link)
        first_key = create_first_key(opened.database, actor=ACTOR)
        if all(key.revoked for key in list_keys(opened.database)):
            warn("every key is revoked; make one with `voxfuse keys create`")
        if not is_loopback(listener):
            warn("keys and voices cross the network unencrypted; put a TLS proxy in front")
        run_server(
            app,
            listener,
            as_json=as_json,
            any_host=True,
            first_key=first_key,
            sign_in_token=link.token if link else None,
        )
