import pytest

from briskmlp._messages import Redactor, listing, quoted


@pytest.mark.parametrize("cell", ["Smith", "O'Neil", "a \"b\" 'c'", "x\\", "a\nb", "", "y" * 99])
def test_only_names_stay_quoted(cell):
    name = quoted("owner's name")
    text = f"The rows' {name} has {listing([cell, 'z'])}; it's preset=\"fast\"."
    shared = f"The rows' {name} has '…'; it's preset=\"fast\"."
    assert Redactor(["owner's name"])(text) == shared


def test_folders_are_cut_from_paths(tmp_path):
    redact = Redactor(paths=[str(tmp_path / "my data" / "logs"), "./out/m.mlp", None, "-"])
    text = f"Read {tmp_path / 'my data' / 'logs'} (./out/m.mlp), in and/or without/m."
    assert redact(text) == "Read logs (m.mlp), in and/or without/m."
