import pytest


@pytest.mark.parametrize("error", [EOFError(), BrokenPipeError(32, "Broken pipe")])
def test_a_closed_connection_does_not_read_as_a_rejection(cli, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("voxfuse.cli.commands.verify.existing_store", fail)
    assert cli("verify", "ann", "a.wav").status == 4


def test_a_name_in_another_encoding_gets_a_message(cli):
    run = cli("analyze", b"caf\xe9.wav".decode(errors="surrogateescape"), "--plot", "a.png")
    assert (run.status, "not UTF-8" in run.err) == (2, True)
