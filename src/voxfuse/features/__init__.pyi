from .filterbank import Filterbank as Filterbank
from .pitch import Pitch as Pitch
from .prosody import Prosody as Prosody
from .sample import Sample as Sample
from .speech import SpeechDetection as SpeechDetection
from .voice_quality import VoiceQuality as VoiceQuality
