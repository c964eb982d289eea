from .analysis import analyze as analyze, analyze_many as analyze_many
from .batch import score_trials as score_trials
from .comparison import Comparison as Comparison, compare as compare
