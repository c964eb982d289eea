"""Tables of scores, and how the columns of score files are understood and joined."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
