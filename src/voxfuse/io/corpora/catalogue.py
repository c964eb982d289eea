"""The open corpora that `voxfuse data get` offers, and where a corpus's name leads."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from voxfuse.errors import InputError
from voxfuse.io.text import FilePath

MANIFEST = "manifest.csv"


@dataclass(frozen=True)
class Download:
    """An archive on its makers' server."""

    url: str
    size_bytes: int
    """Exact if there is a checksum, and otherwise an estimate."""
    sha256: str = ""

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


@dataclass(frozen=True)
class OpenCorpus:
    """A corpus as its makers publish it, or a selection from such corpora."""

    description: str
    licence: str
    credit: str
    files: int
    """How many recordings or images a whole copy has."""
    archives: tuple[Download, ...] = ()
    content_sha256: str = ""
    """For an archive that its host packs on demand: the hash of its recordings' sorted hashes."""
    selects_from: tuple[str, ...] = ()
    selects: str = ""
    """A regular expression that the selected files' paths match."""
    page: str = ""
    """Where people can find the archives, if their own addresses are known to change."""


_OPENSLR = "https://www.openslr.org/resources"
_DATASHARE = "https://datashare.ed.ac.uk/bitstream/handle/10283/2211"
_LIBRISPEECH = ("CC BY 4.0", "LibriSpeech (Panayotov et al. 2015)")
_VCC2016 = ("CC BY 4.0", "Voice Conversion Challenge 2016 (Toda et al. 2016)")


def _librispeech(part: str, speakers: int, files: int, size_bytes: int, sha256: str) -> OpenCorpus:
    archive = Download(f"{_OPENSLR}/12/{part}.tar.gz", size_bytes, sha256)
    return OpenCorpus(f"{speakers:,} audiobook readers", *_LIBRISPEECH, files, (archive,))


# fmt: off
_LIBRISPEECH_PARTS = (
    ("dev-clean", 40, 2_703, 337_926_286,
     "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3"),
    ("dev-other", 33, 2_864, 314_305_928,
     "12661c48e8c3fe1de2c1caa4c3e135193bfb1811584f11f569dd12645aa84365"),
    ("test-clean", 40, 2_620, 346_663_984,
     "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23"),
    ("test-other", 33, 2_939, 328_757_843,
     "d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29"),
    ("train-clean-100", 251, 28_539, 6_387_309_499,
     "d4ddd1d5a6ab303066f14971d768ee43278a5f2a0aa43dc716b0e64ecbbbf6e2"),
    ("train-clean-360", 921, 104_014, 23_049_477_885,
     "146a56496217e96c14334a160df97fffedd6e0a04e66b9c5af0d40be3c792ecf"),
    ("train-other-500", 1_166, 148_688, 30_593_501_606,
     "ddb22f27f96ec163645d53215559df6aa36515f26e01dd70798188350adcb6d2"),
)
# fmt: on

CORPORA = {
    "librispeech-dev": OpenCorpus(
        "dev-clean and dev-other together",
        *_LIBRISPEECH,
        files=5_567,
        selects_from=("librispeech-dev-clean", "librispeech-dev-other"),
    ),
    **{f"librispeech-{part[0]}": _librispeech(*part) for part in _LIBRISPEECH_PARTS},
    "an4": OpenCorpus(
        "84 speakers at one microphone",
        "BSD-style",
        "AN4 (Carnegie Mellon University 1991)",
        files=1_078,
        archives=(
            Download(
                "https://github.com/cmusphinx/an4/archive/"
                "b567d132f43304e70a2b2eca6077f22255311812.tar.gz",
                64_000_000,
            ),
        ),
        content_sha256="dd0733d9932b8c3053074a0f2e3ea5a1150a29df81b5621fd3d79a665cd506c7",
    ),
    "speechocean762": OpenCorpus(
        "250 learners of English, half children",
        "CC BY 4.0",
        "speechocean762 (Zhang et al. 2021)",
        files=5_000,
        archives=(
            Download(
                f"{_OPENSLR}/101/speechocean762.tar.gz",
                520_810_923,
                "876c34b828c2ebcc35ba2ff1ba5947d50e6b0162fc4a4af91db0942422b3bdd5",
            ),
        ),
    ),
    "vcc2016": OpenCorpus(
        "10 voices, the same 216 sentences",
        *_VCC2016,
        files=2_160,
        archives=(
            Download(f"{_DATASHARE}/vcc2016_training.zip", 150_000_000),
            Download(f"{_DATASHARE}/evaluation_all.zip", 50_000_000),
        ),
        page="https://datashare.ed.ac.uk/handle/10283/2211",
    ),
    "vcc2016-four": OpenCorpus(
        "4 of those voices, 125 sentences",
        *_VCC2016,
        files=500,
        selects_from=("vcc2016",),
        selects=r"[ST][FM]1/(1000([0-8]\d|9[0-5])|2000([0-2]\d|30))\.\w+$",
    ),
    "orl-faces": OpenCorpus(
        "40 people, 10 face crops each",
        "free with credit",
        "The ORL Database of Faces (AT&T Laboratories Cambridge)",
        files=400,
        archives=(
            Download(
                "https://www.cl.cam.ac.uk/Research/DTG/attarchive/pub/data/att_faces.zip",
                3_769_022,
                "509d763bd2276aa054d260d7f1000e8be212738134f2f83d8ff13bc2adf1c8ec",
            ),
        ),
    ),
}


def data_folder() -> Path:
    """Return the home of corpora and installed systems: `$VOXFUSE_DATA`, else the user's."""
    folder = os.environ.get("VOXFUSE_DATA") or platformdirs.user_data_dir("voxfuse")
    return Path(folder).expanduser().absolute()


def corpus_folder(name: str) -> Path:
    return data_folder() / "corpora" / name


def corpus_path(corpus: FilePath) -> Path:
    """Resolve a name such as `an4` or `an4/test`. A path that exists comes before a name."""
    path = Path(corpus)
    name = path.parts[0] if path.parts else ""
    if name not in CORPORA or Path(name).exists():
        return path
    if not (corpus_folder(name) / MANIFEST).exists():
        raise InputError(f"{name}: is not on this computer yet; run `voxfuse data get {name}`")
    return corpus_folder(name).parent / path
