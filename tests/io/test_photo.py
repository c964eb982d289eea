import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, strategies as st
from PIL import Image

from tests.faces.photos import coded, face, write_faces
from tests.signals import EXAMPLES
from voxfuse import InputError
from voxfuse.faces.corpus import read_face_corpus
from voxfuse.io.photo import load_photo
from voxfuse.io.source import Source, load_recording

FACE = face(0)
DEEP = Image.fromarray(np.asarray(FACE).astype(np.uint16) * 257)


def turned():
    (exif := Image.Exif())[0x0112] = 6
    return coded(FACE.rotate(90, expand=True), "JPEG", exif=exif, quality=98)


FORMS = {
    "PGM": coded(FACE, "PPM"),
    "text PGM": b"P2\n# a comment\n46 56\n255\n" + " ".join(map(str, FACE.tobytes())).encode(),
    "16-bit PGM": b"P5 %d %d 65535\n" % DEEP.size + np.asarray(DEEP, ">u2").tobytes(),
    "16-bit PNG": coded(DEEP),
    "colour": coded(FACE.convert("RGB")),
    "palette": coded(FACE.convert("P")),
    "alpha": coded(FACE.convert("RGBA")),
    "CMYK JPEG": coded(FACE.convert("CMYK"), "JPEG", quality=98),
    "turned JPEG": turned(),
    "large": coded(FACE.resize((920, 1120), Image.Resampling.BICUBIC)),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_an_image_does_not_matter(form, tmp_path):
    (path := tmp_path / "é @1.dat").write_bytes(FORMS[form])
    assert np.abs(load_photo(path).resized(56, 46) - np.asarray(FACE) / 255).mean() < 0.01


def test_what_is_transparent_does_not_count():
    mask = np.full((56, 46), 255, np.uint8)
    mask[:20] = 0
    photos = [
        load_photo(coded(Image.fromarray(np.dstack([np.where(mask, FACE, hidden), mask]))))
        for hidden in np.uint8([0, 255])
    ]
    np.testing.assert_array_equal(photos[0].pixels, photos[1].pixels)


def claiming(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    whole = coded(FACE)
    return whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]


BAD = {
    "empty": (b"", "not a PNG"),
    "GIF": (coded(FACE, "GIF"), "not a PNG"),
    "cut PNG": (coded(FACE)[:900], "cut short"),
    "cut JPEG": (coded(FACE, "JPEG")[:-100], "cut short"),
    "cut PGM": (coded(FACE, "PPM")[:900], "cut short"),
    "large": (claiming(10_000), "over 25,000,000 pixels"),
    "huge": (claiming(60_000), "over 25,000,000 pixels"),
    "tiny": (coded(FACE.resize((10, 12))), "too few"),
    "black": (coded(Image.new("L", (92, 112))), "blank"),
    "white": (coded(Image.new("RGB", (92, 112), "white"), "JPEG"), "blank"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", BAD)
def test_a_bad_image_is_named_with_the_cause(kind, tmp_path):
    content, cause = BAD[kind]
    (path := tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.png: .*{cause}"):
        load_photo(path)


@given(st.sampled_from(["PGM", "alpha", "turned JPEG"]), st.integers(0, 200), st.binary(max_size=4))
def test_a_damaged_image_is_read_or_refused(form, place, noise):
    content = FORMS[form][:place] + noise + FORMS[form][place + len(noise) :]
    try:
        pixels = load_photo(content).pixels
    except InputError:
        return
    assert ((pixels >= 0) & (pixels <= 1)).all()


def test_a_face_is_named_beside_a_recording_or_alone(tmp_path):
    FACE.save(photo := tmp_path / "a@b.png")
    audio = EXAMPLES / "john-1.flac"
    both = Source.parse(f"{audio}@face={photo}@1-3")
    assert (load_recording(both).seconds, load_photo(both.face).pixels.shape) == (2, (56, 46))
    assert Source.parse(f"{audio}@face={photo}").digest() == Source.parse(audio).digest()
    assert Source.parse(photo).is_photo()
    assert not both.is_photo()
    with pytest.raises(InputError, match="only one face"):
        Source.parse(f"{audio}@face={photo}@face={photo}")
    with pytest.raises(InputError):
        load_recording(photo)


def test_a_face_corpus_is_folders_or_a_manifest(tmp_path):
    write_faces(tmp_path, [0, 1], shots=2)
    (tmp_path / "p0/._0.png").write_bytes(b"left by macOS")
    assert [entry.person for entry in read_face_corpus(tmp_path)] == ["p0", "p0", "p1", "p1"]
    with pytest.raises(InputError, match="whose faces"):
        read_face_corpus(tmp_path / "p0")
    (manifest := tmp_path / "manifest.csv").write_text(
        "\ufeffSex;Person;Image\r\nfemale;Ann;p0\\1.png\r\n", encoding="utf-8"
    )
    (entry,) = read_face_corpus(tmp_path)
    assert (entry.path, entry.person, entry.sex) == (tmp_path / "p0/1.png", "Ann", "F")
    manifest.write_text("path,person\np0/1.png,Ann\np0/9.png,Ann\np0/0.png,ann\n")
    with pytest.raises(InputError, match=r"line 3: p0/9\.png: no such file\n.*one spelling"):
        read_face_corpus(manifest)
