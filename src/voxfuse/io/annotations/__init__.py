"""Timed words and speaker turns, in the files of other tools."""
