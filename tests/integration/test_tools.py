"""briskmlp inside the real Gunicorn, MLflow and Jupyter, and alone with NumPy.

`make test-integration` runs these; `make test` does not.
"""

import http.client
import json
import os
import socket
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbclient
import nbformat
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import briskmlp

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
TABLE = pd.read_csv(EXAMPLES / "penguins.csv")
SPECIES = TABLE.pop("species")
RECORDS = json.loads(TABLE.to_json(orient="records"))


@pytest.fixture(scope="module")
def model():
    return briskmlp.TabularClassifier(preset="fast", random_state=0).fit(TABLE, SPECIES)


@pytest.fixture
def file(model, tmp_path):
    briskmlp.save(model, path := tmp_path / "penguins.mlp")
    return path


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stderr[-4000:]
    return result.stdout


@pytest.fixture
def post(file, tmp_path):
    """Sends JSON to the example service, which two preloaded workers run."""
    environment = os.environ | {"MODEL": str(file), "XDG_RUNTIME_DIR": str(tmp_path)}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, descriptor = listener.getsockname(), listener.fileno()
        command = [sys.executable, "-m", "gunicorn", "fastapi_service:app", "--preload"]
        command += ["--workers", "2", "--worker-class", "uvicorn_worker.UvicornWorker"]
        command += ["--pythonpath", EXAMPLES, "--bind", f"fd://{descriptor}"]
        server = subprocess.Popen(command, cwd=tmp_path, env=environment, pass_fds=[descriptor])

    def send(body):
        connection = http.client.HTTPConnection(*address, timeout=120)
        connection.request(
            "POST", "/predict", json.dumps(body), {"content-type": "application/json"}
        )
        with connection.getresponse() as response:
            answer = response.status, json.load(response)
        connection.close()
        return answer

    with server:
        yield send
        server.terminate()


def test_the_service_gives_the_models_answers_to_many_callers(model, post):
    with ThreadPoolExecutor(8) as pool:
        singly = [answers[0] for _, answers in pool.map(post, RECORDS)]
    for answers in singly, post(RECORDS)[1]:
        assert [answer["label"] for answer in answers] == model.predict(TABLE).tolist()
        found = pd.DataFrame([answer["probabilities"] for answer in answers])
        assert_allclose(found[model.classes_], model.predict_proba(TABLE), atol=1e-5)
    status, answer = post({"island": "Dream"})
    assert (status, "bill_length_mm" in answer["detail"]) == (422, True)


@pytest.mark.parametrize(
    "model", [briskmlp.TabularRegressor("fast").fit(TABLE.drop(columns="year"), TABLE.year)]
)
def test_the_service_takes_a_regression(model, post):
    answers = [answer["prediction"] for answer in post(RECORDS)[1]]
    assert_allclose(answers, model.predict(TABLE), atol=1e-3)


def test_mlflow_gives_the_model_back_in_a_new_process(tmp_path):
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    options = {"cwd": tmp_path, "env": environment}
    agreement, uri = run(sys.executable, EXAMPLES / "mlflow_run.py", **options).splitlines()[-2:]
    assert agreement == "100% of the predictions agree."
    code = (
        "import mlflow, pandas, sys\n"
        f"model = mlflow.pyfunc.load_model({uri!r})\n"
        f"table = pandas.read_csv({str(EXAMPLES / 'penguins.csv')!r})\n"
        "print((model.predict(table) == table.species).mean(), sys.modules['briskmlp'].__file__)"
    )
    accuracy, source = run(sys.executable, "-c", code, **options).strip().split(maxsplit=1)
    assert float(accuracy) > 0.95
    assert Path(source).is_relative_to(tmp_path)


def test_the_progress_bar_is_one_output_of_a_notebooks_cell(tmp_path):
    code = (
        "import briskmlp, pandas\n"
        f"table = pandas.read_csv({str(EXAMPLES / 'penguins.csv')!r})\n"
        "species = table.pop('species')\n"
        "briskmlp.TabularClassifier(preset='fast', verbose=True).fit(table, species);"
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbclient.execute(notebook, cwd=tmp_path)
    [output] = notebook.cells[0].outputs
    assert output.data["text/html"].startswith("Training <progress")
    assert output.data["text/html"].endswith("100%")


def test_the_serving_install_is_small_and_predicts(model, file, tmp_path):
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "serving")
    python = tmp_path / "serving" / "bin" / "python"
    install = sys.executable, "-m", "pip", "--python", python, "install"
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(*install, *groups["serving"], env=clean)
    run(*install, "--no-deps", ROOT, env=clean)
    code = (
        "import briskmlp, json, sys\n"
        "print(briskmlp.load_predictor(sys.argv[1]).predict_proba(json.load(sys.stdin)).tolist())"
    )
    found = run(python, "-I", "-c", code, file, input=json.dumps(RECORDS))
    assert_allclose(json.loads(found), model.predict_proba(TABLE), atol=1e-5)
    files = [path for path in (tmp_path / "serving" / "lib").rglob("*") if path.is_file()]
    print(
        f"The serving install takes {(size := sum(f.stat().st_size for f in files)) / 1e6:.0f} MB"
    )
    assert size < 100e6
