"""Fitting systems, and the speaker network, on a corpus."""
