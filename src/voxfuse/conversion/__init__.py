"""Resynthesis, pitch and tempo changes, and voice conversion, for auditing a system."""
