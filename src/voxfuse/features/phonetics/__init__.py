"""Pitch, formants, voice quality and prosody."""
