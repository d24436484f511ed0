"""Programs and model files from every release keep working.

A release may add to what is pinned. It takes away only what `WITHDRAWN` lists, for which
CHANGELOG.md gives the upgrade step. A failure here is never fixed by recording a release again.
"""

import json
import re

import pytest
from packaging.version import Version

import briskmlp
from tests.release import observing

RELEASES = {
    path.parent.name: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted(observing.FIXTURES.glob("release_*/expected.json"))
}
# The beginnings of JSON key paths, and the names of attributes.
WITHDRAWN = ()

pytestmark = pytest.mark.filterwarnings("ignore")


def each(part):
    """Parametrise a test by each release, and each entry in that part of its record."""
    cases = [(release, name) for release, record in RELEASES.items() for name in record[part]]
    return pytest.mark.parametrize(("release", "name"), cases)


def lost(released, now):
    return sorted(name for name in set(released) - set(now) if not name.startswith(WITHDRAWN))


def test_the_version_moves_with_each_release():
    """Dask workers and checkpoints are matched by it."""
    changelog = (observing.FIXTURES.parents[1] / "CHANGELOG.md").read_text(encoding="utf-8")
    assert re.search(r"^## (\S+)", changelog, re.MULTILINE)[1] == briskmlp.__version__
    assert Version(briskmlp.__version__) > max(Version(r["version"]) for r in RELEASES.values())


@each("signatures")
def test_names_and_parameters(release, name):
    pytest.importorskip(name, reason="its extra is not installed", exc_type=ImportError)
    now = observing.signatures(name)
    for function, released in RELEASES[release]["signatures"][name].items():
        found = now[function]
        positional = [parameter for parameter in released if "POSITIONAL" in parameter]
        assert found[: len(positional)] == positional, function
        assert [parameter for parameter in found if parameter in released] == released, function
        added = set(found) - set(released)
        assert not [p for p in added if p.endswith(" required") and " VAR_" not in p], function


@pytest.mark.parametrize("release", RELEASES)
def test_flags(release):
    released, now = RELEASES[release]["flags"], observing.flags()
    for flag, traits in released.items():
        assert set(traits) <= set(now[flag]), flag
        assert ("is_flag" in traits) == ("is_flag" in now[flag]), flag
    verbs = {flag.split()[0] for flag in released}
    assert all("optional" in now[f] for f in now.keys() - released if f.split()[0] in verbs)


def test_attributes_of_results():
    now = observing.results()
    for record in RELEASES.values():
        for name, released in record["results"].items():
            assert not lost(released, now[name]), name


@each("json")
def test_json_keys(release, name, tmp_path):
    released = RELEASES[release]["json"][name]
    now = observing.json_keys(released["command"], observing.FIXTURES / release, tmp_path)
    assert not lost(released["keys"], now)


@each("models")
def test_saved_models(release, name):
    released = RELEASES[release]["models"][name]
    now = observing.behaviour(observing.FIXTURES / release / f"{name}.mlp", **released["use"])
    assert_same_predictions(now, released)
    for part in ("attributes", "evaluate", "inspect"):
        assert not lost(released[part], now[part]), part
    if released["use"]["evaluate"] == "":  # trained on the command line, so it has baselines
        for baseline, scores in released.get("baselines", {}).items():
            kept = {metric: now["baselines"][baseline][metric] for metric in scores}
            assert kept == pytest.approx(scores, rel=1e-4), baseline


@each("models")
def test_saved_models_can_be_saved_again(release, name, tmp_path):
    released, folder = RELEASES[release]["models"][name], observing.FIXTURES / release
    use = released["use"] | {"evaluate": None}
    (tmp_path / use["table"]).write_bytes((folder / use["table"]).read_bytes())
    briskmlp.save(briskmlp.load(folder / f"{name}.mlp"), tmp_path / "again.mlp")
    assert_same_predictions(observing.behaviour(tmp_path / "again.mlp", **use), released)


@pytest.mark.parametrize("name", sorted(RELEASES["release_2"]["models"].keys() - {"text"}))
def test_saved_models_export(name, tmp_path):
    pytest.importorskip("onnxruntime", reason="the onnx extra is not installed")
    folder = observing.FIXTURES / "release_2"
    words = ["-o", tmp_path / "model.onnx", "--check", folder / "plain.csv", "--json"]
    checked = json.loads(observing.run("export", folder / f"{name}.mlp", *words))
    assert checked["difference"] <= checked["tolerance"]


def assert_same_predictions(now, released):
    for column, values in released["predictions"].items():
        is_text = isinstance(values[0], str)
        wanted = values if is_text else pytest.approx(values, rel=1e-5, abs=1e-4)
        assert now["predictions"][column] == wanted, column
