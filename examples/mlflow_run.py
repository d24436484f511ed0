"""Train a model, log it to MLflow, and load it back. MLFLOW_TRACKING_URI chooses the store."""

import tempfile
from pathlib import Path

import mlflow
import pandas as pd
from sklearn.model_selection import train_test_split

import briskmlp

HERE = Path(__file__).parent

table = pd.read_csv(HERE / "penguins.csv")
species = table.pop("species")
X, X_test, y, y_test = train_test_split(table, species, random_state=0)
model = briskmlp.TabularClassifier(preset="fast", random_state=0).fit(X, y)

with mlflow.start_run(), tempfile.TemporaryDirectory() as folder:
    mlflow.log_params(model.get_params())
    mlflow.log_metric("test_accuracy", model.score(X_test, y_test))
    briskmlp.save(model, file := f"{folder}/penguins.mlp")
    logged = mlflow.pyfunc.log_model(
        name="penguins",
        python_model=str(HERE / "mlflow_model.py"),
        artifacts={"model": file},
        # briskmlp travels with the model, so serving it needs none of the training libraries.
        code_paths=list(briskmlp.__path__),
        pip_requirements=["numpy", "pandas", "safetensors"],
    )

loaded = mlflow.pyfunc.load_model(logged.model_uri)
print(f"{(loaded.predict(X_test) == model.predict(X_test)).mean():.0%} of the predictions agree.")
print(logged.model_uri)
