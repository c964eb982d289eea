"""Choose a decoder by the content of a file, never by its name."""

import codecs
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import BinaryIO

import soundfile

from voxfuse.errors import InputError, needs_extra
from voxfuse.io.audio.decoder import Decoder
from voxfuse.io.audio.sndfile import SndfileDecoder

_MALFORMED = 3


@contextmanager
def open_decoder(file: BinaryIO, name: str) -> Iterator[Decoder]:
    """Decode a seekable file from its first byte. No other file is ever opened."""
    file.seek(0)
    head = file.read(512)
    if not head:
        raise InputError(f"{name}: the file is empty")
    if _is_text(head):
        raise InputError(f"{name}: this is text (a playlist or a web page, perhaps), not audio")
    has_media_extra = find_spec("av") is not None
    try:
        decoder = SndfileDecoder(file, name)
    except soundfile.LibsndfileError as error:
        # FFmpeg would decode RIFX into noise, and what is left of a cut CAF file without a word.
        if head.startswith(b"RIFX") or (head.startswith(b"caff") and error.code == _MALFORMED):
            raise InputError(f"{name}: truncated or damaged ({error.error_string})") from None
        if not has_media_extra:
            raise InputError(
                f"{name}: not audio that voxfuse can read ({error.error_string}) "
                f"Reading m4a, WebM, AMR, WMA or video {needs_extra('media')}"
            ) from None
    else:
        if not (decoder.length_is_guessed and has_media_extra):
            yield decoder
            return

    from voxfuse.io.audio.media import MediaDecoder

    with closing(MediaDecoder(file, name)) as media:
        yield media


def _is_text(head: bytes) -> bool:
    if head.startswith((b"NIST_1A", b"#!AMR")):
        return False
    utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return utf16 or not re.search(rb"[\x00-\x08\x0e-\x1f\xff]", head)
