"""A picture of who speaks when."""

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from voxfuse.diarization.result import Diarization
from voxfuse.io.timeline import overlap

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#555555")
_MINUTES_FROM_S = 900


def draw_timeline(diarization: Diarization) -> Figure:
    """One lane for each voice, in which the doubtful stretches are pale."""
    count = len(diarization.voices)
    figure = Figure(figsize=(12, 1.4 + 0.45 * count), layout="constrained")
    axes = figure.subplots()
    unit, unit_s = ("min", 60) if diarization.seconds > _MINUTES_FROM_S else ("s", 1)
    for lane, speaker in enumerate(diarization.speakers):
        turns, colour = diarization.turns_of(speaker), _COLOURS[lane % len(_COLOURS)]
        for spans, fill in ((turns, colour), (overlap(turns, diarization.doubtful), "#ffffffa6")):
            bars = [(span.start / unit_s, span.seconds / unit_s) for span in spans]
            axes.broken_barh(bars, (lane - 0.35, 0.7), facecolor=fill, linewidth=0)
    labels = [f"{voice.speaker} ({voice.seconds:,.0f} s)" for voice in diarization.voices]
    axes.set_yticks(range(count), labels, parse_math=False)
    axes.set(xlabel=f"Time ({unit})", ylim=(count - 0.5, -0.5))
    axes.set_xlim(right=diarization.seconds / unit_s)
    axes.set_xlim(left=max(axes.get_xlim()[0], 0))
    axes.set_title(diarization.name, loc="left", parse_math=False)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
    pale = Patch(facecolor=_COLOURS[0], alpha=0.35, label="pale: overlapped or doubtful")
    figure.legend(handles=[pale], loc="outside lower right", frameon=False)
    return figure
