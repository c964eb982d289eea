from .analysis import analyze as analyze, analyze_many as analyze_many
from .archives import group as group, search as search
from .batch import score_trials as score_trials
from .comparison import compare as compare
from .diarization import diarize as diarize, diarize_many as diarize_many
from .embedding import embed as embed
from .voice_audio import write_voices as write_voices
