"""Programs and model files from the first release keep working. Later releases may only add."""

import json

import pytest

from tests.release import observing

RELEASE = json.loads((observing.FOLDER / "expected.json").read_text())
OLD = {flag.split()[0] for flag in RELEASE["flags"]}  # the verbs

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("module", observing.MODULES)
def test_names_and_parameters(module):
    pytest.importorskip(module, reason="its extra is not installed", exc_type=ImportError)
    now = observing.signatures(module)
    for name, released in RELEASE["signatures"][module].items():
        positional = [parameter for parameter in released if "POSITIONAL" in parameter]
        assert now[name][: len(positional)] == positional, name
        assert [parameter for parameter in now[name] if parameter in released] == released, name
        added = set(now[name]) - set(released)
        assert not [p for p in added if p.endswith(" required") and " VAR_" not in p], name


def test_flags():
    now = observing.flags()
    for flag, traits in RELEASE["flags"].items():
        assert set(traits) <= set(now[flag]), flag
        assert ("is_flag" in traits) == ("is_flag" in now[flag]), flag
    assert all("optional" in now[f] for f in now.keys() - RELEASE["flags"] if f.split()[0] in OLD)


def test_attributes_of_results():
    now = observing.results()
    for name, released in RELEASE["results"].items():
        assert not set(released) - set(now[name]), name


@pytest.mark.parametrize("verb", observing.VERBS)
def test_json_keys(verb, tmp_path):
    assert not set(RELEASE["json"][verb]) - set(observing.json_keys(verb, tmp_path))


@pytest.mark.parametrize("name", observing.MODELS)
def test_saved_models(name):
    released, now = RELEASE["models"][name], observing.behaviour(name)
    for column, values in released["predictions"].items():
        wanted = values if isinstance(values[0], str) else pytest.approx(values, abs=1e-4)
        assert now["predictions"][column] == wanted, column
    for part in ("attributes", "evaluate", "inspect"):
        assert not set(released[part]) - set(now[part]), part
