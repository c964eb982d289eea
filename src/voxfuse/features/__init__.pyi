from .filterbank import Filterbank as Filterbank
from .functions import (
    find_syllables as find_syllables,
    jitter_and_shimmer as jitter_and_shimmer,
    track_cpps as track_cpps,
    track_formants as track_formants,
    track_hnr as track_hnr,
    track_intensity as track_intensity,
    track_pitch as track_pitch,
)
from .phonetics.analysis import Phonetics as Phonetics
from .phonetics.pitch import Pitch as Pitch
from .phonetics.prosody import Prosody as Prosody
from .phonetics.tracks import Track as Track
from .phonetics.voice_quality import VoiceQuality as VoiceQuality
from .sample import Sample as Sample
from .speech.detection import SpeechDetection as SpeechDetection
