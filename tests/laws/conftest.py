import pytest

from briskmlp._cli.main import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the command line in an empty folder, and require that it succeeds."""
    monkeypatch.chdir(tmp_path)

    def run(words):
        assert main(words.split()) == 0, capsys.readouterr().err

    return run
