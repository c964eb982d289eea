"""From samples to references, and from pairs of references to score columns."""
