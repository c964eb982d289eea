from .base import Matcher as Matcher
from .vectors import Compensation as Compensation, VectorMatcher as VectorMatcher
