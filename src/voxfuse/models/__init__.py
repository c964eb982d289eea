"""Statistical models on plain arrays: no audio, no files."""
