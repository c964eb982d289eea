"""The face add-on: a cue that is calibrated apart from the voice."""
