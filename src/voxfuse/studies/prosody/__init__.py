"""Chapter 3 of Farrús, "Fusing prosodic and acoustic information for speaker recognition"."""
