import multiprocessing
import os
import signal
import stat

import pytest

from voxfuse.io.text import create_text, write_text


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("own", [0o600, 0o640, 0o664], ids=oct)
def test_a_rewritten_file_keeps_its_mode(tmp_path, own):
    (path := tmp_path / "out.csv").touch()
    path.chmod(own)
    write_text(path, "new")
    assert (path.read_text(), mode(path)) == ("new", own)


def test_a_private_file_is_never_readable_by_others(tmp_path):
    (usual := tmp_path / "usual").touch()
    write_text(path := tmp_path / "people.csv", "old")
    assert mode(path) == mode(usual)
    with create_text(path, private=True):
        (drafts,) = set(tmp_path.iterdir()) - {path, usual}
        assert mode(drafts) == 0o700
    assert mode(path) == 0o600


def test_the_next_write_deletes_what_a_killed_one_left(tmp_path):
    write_text(path := tmp_path / "out.csv", "old")

    def killed():
        with create_text(path) as stream:
            print("half", file=stream, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

    (child := multiprocessing.get_context("fork").Process(target=killed)).start()
    child.join()
    assert (path.read_text(), len(list(tmp_path.iterdir()))) == ("old", 2)
    write_text(path, "new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("new", [path])
