"""The face as a cue beside the voice: fitting, calibrating and judging it."""
