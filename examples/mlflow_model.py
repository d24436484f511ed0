"""The code that MLflow stores beside a model file, and runs to load it. No pickle is involved."""

import mlflow

import briskmlp


class Model(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.predictor = briskmlp.load_predictor(context.artifacts["model"])

    def predict(self, context, model_input, params=None):
        return self.predictor.predict(model_input)


mlflow.models.set_model(Model())
