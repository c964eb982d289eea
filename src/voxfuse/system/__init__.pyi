from .extraction import Extraction as Extraction
from .recipe import Recipe as Recipe
from .system import System as System
