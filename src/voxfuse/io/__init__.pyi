from .audio.synthetic import write_synthetic as write_synthetic
from .corpora.corpus import read_corpus as read_corpus
from .recording import Audio as Audio, Recording as Recording
from .score_files import read_scores as read_scores, write_scores as write_scores
from .scores import ScoreTable as ScoreTable
from .source import load_recording as load_recording
