"""What is derived from a recording: spectra, speech, quality, pitch, prosody and voice quality."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
