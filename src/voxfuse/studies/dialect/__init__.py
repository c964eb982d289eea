"""Identifying speakers who put on another accent or style: Farrús, "Fusing prosodic and acoustic
information for speaker recognition", section 5.1.3."""
