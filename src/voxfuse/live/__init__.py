"""Live audio: streams that take it in chunks, and answer with events."""
