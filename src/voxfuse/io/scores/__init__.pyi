from .table import ScoreTable as ScoreTable
