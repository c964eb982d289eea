"""A stream without a claim, whose voices are named by the rule of `identify`."""

from functools import partial

from voxfuse.io.recording import Recording
from voxfuse.live.speakers import SpeakerStream
from voxfuse.store.db import records
from voxfuse.store.decision import SCORED_COHORT, checked_far
from voxfuse.store.identify import rank
from voxfuse.store.index import SpeakerIndex
from voxfuse.store.opening import OpenStore

_SHORTLIST_SIZE = SCORED_COHORT + 1
"""A look lists no candidates, so it needs only the best and its cohort."""


def naming_stream(
    rate: int, store: OpenStore, far: float | None, actor: str | None
) -> SpeakerStream:
    """Open the stream. The audit gets its start, and each look that could give a name."""
    system = store.index().system
    strangers = checked_far(system, far)

    def look(recording: Recording, may_name: bool, index: SpeakerIndex) -> tuple[str, float] | None:
        extractor = index.system.deciding.extractor
        if not (voice := extractor.extract(recording, confirm_speech=True).voice):
            return None
        with store.reading() as (connection, state):
            state.using(index.system)
            ranking = rank(
                connection, state, index, voice, _SHORTLIST_SIZE, far=strangers, in_stream=may_name
            )
        best, candidate = ranking.ranked[0] if ranking.outcome == "named" else (None, None)
        if may_name:
            with store.database.writing() as connection:
                named = best.person if best else None
                records.add_event(connection, actor, "identify", named, ranking.outcome)
        return (candidate.speaker, candidate.log10_lr) if candidate else None

    stream = SpeakerStream(rate, system, lambda *asked: store.retrying(partial(look, *asked)))
    with store.database.writing() as connection:
        records.add_event(connection, actor, "stream")
    return stream
