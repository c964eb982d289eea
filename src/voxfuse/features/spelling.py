"""English text as words for the aligner, with a rough pronunciation for words that it lacks."""

import re
import unicodedata
from collections.abc import Callable

from voxfuse.io.timings import is_speech

_SOUNDS = (
    "a:AE,b:B,c:K,d:D,e:EH,f:F,g:G,h:HH,i:IH,j:JH,k:K,l:L,m:M,n:N,o:AA,p:P,q:K,r:R,s:S,t:T,u:AH,"
    "v:V,w:W,x:K S,y:IY,z:Z,ch:CH,sh:SH,th:TH,ph:F,ng:NG,ck:K,qu:K W,ee:IY,ea:IY,oo:UW,ou:AW,"
    "ai:EY,ay:EY,oi:OY,au:AO,er:ER,ed:D,ce:S,0:Z IH R OW,1:W AH N,2:T UW,3:TH R IY,4:F AO R,"
    "5:F AY V,6:S IH K S,7:S EH V AH N,8:EY T,9:N AY N"
)
_LETTERS = dict(sound.split(":") for sound in _SOUNDS.split(","))
_ANY_SOUND = "+SPN+"
_SHORTEST_PIECE, _LONGEST_PIECE = 4, 20
"""Shorter entries of the dictionary are often abbreviations, which are spelt out."""
_NOTE = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}")
_WORD = re.compile(r"[^\W_]+(?:(?:'|(?<=\d)[.,](?=\d))[^\W_]+)*")


def spoken_words(text: str) -> list[str]:
    """In lower case, without punctuation and notes such as `[laughter]`. Hyphens part words."""
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return [word.lower() for word in _WORD.findall(_NOTE.sub(" ", text)) if is_speech(word)]


def guess_phones(word: str, look_up: Callable[[str], str | None]) -> str:
    """Join the pronunciations of the longest known words in it, and of the letters between."""
    rest, phones = re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", word)), []
    while rest:
        for size in range(min(len(rest), _LONGEST_PIECE), 0, -1):
            piece = rest[:size]
            if sound := look_up(piece) if size >= _SHORTEST_PIECE else _LETTERS.get(piece):
                phones.append(sound)
                rest = rest[size:].lstrip(piece[-1] if piece.isalpha() else "")
                break
    return " ".join(phones) or _ANY_SOUND
