"""From encoded audio to one channel at the analysis rate."""
