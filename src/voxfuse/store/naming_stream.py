"""A stream without a claim, whose voices are named by the rule of `identify`."""

from functools import partial

from voxfuse.io.recording import Recording
from voxfuse.live.speakers import SpeakerStream
from voxfuse.store.db import records
from voxfuse.store.decision import checked_far
from voxfuse.store.identify import identify
from voxfuse.store.index import SpeakerIndex
from voxfuse.store.opening import OpenStore


def naming_stream(
    rate: int, store: OpenStore, far: float | None, actor: str | None
) -> SpeakerStream:
    """Open the stream. The audit gets its start, and each look that could give a name."""
    system = store.index().system
    strangers = checked_far(system, far)

    def look(recording: Recording, may_name: bool, index: SpeakerIndex) -> tuple[str, float] | None:
        probe = index.system.extractor.extract(recording, confirm_speech=True)
        if not probe.voice:
            return None
        with store.reading() as (connection, state):
            state.using(index.system)
            result, named = identify(
                connection,
                state,
                index,
                probe,
                closed=False,
                top=1,
                far=strangers,
                in_stream=may_name,
            )
        if may_name:
            with store.database.writing() as connection:
                records.add_event(connection, actor, "identify", named, result.outcome)
        return (named.name, result.candidates[0].log10_lr) if named else None

    stream = SpeakerStream(rate, system, lambda *asked: store.retrying(partial(look, *asked)))
    with store.database.writing() as connection:
        records.add_event(connection, actor, "stream")
    return stream
