"""How far an imitator moves each feature towards their target: Farrús, "Fusing prosodic and
acoustic information for speaker recognition", section 5.2."""
