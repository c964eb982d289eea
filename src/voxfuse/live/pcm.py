"""Reading samples that come with no header. The command line imports this, so it stays light."""

import io
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from voxfuse.types import Floats


class PcmEncoding(StrEnum):
    PCM16 = "pcm16"
    """Signed, with the low byte first."""
    MULAW = "mulaw"
    """G.711, as on telephone lines."""

    @property
    def sample_bytes(self) -> int:
        return 1 if self is PcmEncoding.MULAW else 2

    @property
    def usual_rate(self) -> int:
        return 8_000 if self is PcmEncoding.MULAW else 16_000


class PcmDecoder:
    """Decodes one channel whose bytes may be cut anywhere, even within a sample."""

    def __init__(self, encoding: PcmEncoding) -> None:
        self._encoding, self._rest = encoding, b""

    def decode(self, data: bytes) -> "Floats":
        import soundfile

        data, encoding = self._rest + data, self._encoding
        whole = len(data) - len(data) % encoding.sample_bytes
        self._rest = data[whole:]
        samples, _ = soundfile.read(
            io.BytesIO(data[:whole]),
            dtype="float32",
            samplerate=encoding.usual_rate,  # It is required, but changes no sample.
            channels=1,
            format="RAW",
            subtype="ULAW" if encoding is PcmEncoding.MULAW else "PCM_16",
            endian="LITTLE",
        )
        return samples
