import xml.etree.ElementTree as ET

import pandas as pd
import pytest

from briskmlp import MLPClassifier, save
from briskmlp._cli.main import main


def svg_texts(path):
    return {element.text for element in ET.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def test_a_shape_gives_the_same_svg_each_time(tmp_path):
    first, second = tmp_path / "a.svg", tmp_path / "b.svg"
    assert main(["draw", "2,4,1", "-o", str(first)]) == 0
    assert main(["draw", "2, 4, 1", "-o", str(second)]) == 0
    assert {"2 inputs", "4 hidden", "1 output", "bias"} <= svg_texts(first)
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_other_formats(tmp_path, name, start):
    assert main(["draw", "784,100,10", "-o", str(tmp_path / name)]) == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_saved_model_keeps_its_names_as_text(tmp_path, capsys):
    names, classes = ["<script>$x$", "年齢\x07"], ["a&b", "c--", "d"]
    frame = pd.DataFrame([[0.0, 1], [1, 0], [1, 1]], columns=names)
    save(MLPClassifier(3).partial_fit(frame, classes, classes=classes), tmp_path / "m.mlp")
    assert main(["draw", str(tmp_path / "m.mlp"), "-o", str(tmp_path / "m.svg")]) == 0
    assert {names[0], "年齢 ", *classes, "negative weight"} <= svg_texts(tmp_path / "m.svg")
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("network", "output", "code", "message"),
    [
        ("2,0,1", "a.svg", 2, "widths above 0"),
        ("2,x,1", "a.svg", 2, "widths above 0"),
        ("4", "a.svg", 2, "widths above 0"),
        ("2,4,1", "a.doc", 2, ".svg, .png or .pdf"),
        ("2,4,1", "missing/a.svg", 1, "missing/a.svg"),
        ("missing.mlp", "a.svg", 1, "missing.mlp"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, capsys, network, output, code, message):
    monkeypatch.chdir(tmp_path)
    assert main(["draw", network, "-o", output]) == code
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
