"""Luengo et al., "Effectiveness of short-term prosodic features for speaker verification"."""
