"""The forms in which corpora and trial lists come."""
