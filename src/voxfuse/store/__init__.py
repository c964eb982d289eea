"""Enrolled speakers, in SQLite or PostgreSQL."""
