from .extractor import Extraction as Extraction
from .notices import Notice as Notice
from .recipe import Recipe as Recipe
from .system import System as System
