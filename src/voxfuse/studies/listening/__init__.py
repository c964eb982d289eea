"""The perception experiments of Farrús, "Fusing prosodic and acoustic information for speaker
recognition", sections 5.1.1 and 5.1.2."""
