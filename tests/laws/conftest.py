import pytest

from briskmlp._cli.main import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the command line in an empty folder, and require that it succeeds."""
    monkeypatch.chdir(tmp_path)

    def run(words):
        assert main(words.split()) == 0, capsys.readouterr().err

    return run


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=2, threads_per_worker=1, processes=False, **options) as c:
        yield c
