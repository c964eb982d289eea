"""The part of a system's card that describes its face cue."""

import html

from voxfuse.system.faces.cue import FaceCalibration


def face_card_text(calibration: FaceCalibration) -> str:
    card, (least, most) = calibration.card, calibration.bounds
    low, high = card.eer_interval
    lines = [
        f"Fitted on {card.images:,} images of {card.people} people. "
        f"Source and licence: {card.credit or 'not stated'}.",
        f"On held-out people, with {card.targets:,} target and {card.nontargets:,} impostor pairs: "
        f"EER {card.eer:.1%} (95% interval over people {low:.1%} to {high:.1%}), "
        f"Cllr {card.cllr:.3f}.",
        f"The data supports log10 LR from {least:+.2f} to {most:+.2f} for the face. It is added to "
        "the voice's, as if the two were independent; the other sections are on the voice alone.",
        *card.notes,
    ]
    return "\n## Faces\n\n" + "".join(f"- {html.escape(line, quote=False)}\n" for line in lines)
