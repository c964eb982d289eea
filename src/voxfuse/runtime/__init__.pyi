from .cache import clear_cache as clear_cache
