"""Resynthesis, pitch and tempo changes, and voice conversion, for auditing a system."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
