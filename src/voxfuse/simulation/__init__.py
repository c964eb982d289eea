"""Simulated rooms, lines, handsets, speaking styles and a case's conditions."""
