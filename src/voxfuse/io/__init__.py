"""Audio, word timings, corpora, protocols and score tables."""
