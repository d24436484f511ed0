"""A web service for a model file. examples/README.md says how to start it."""

import os
from typing import Any

from fastapi import FastAPI, HTTPException

import briskmlp

Record = dict[str, Any]

# With --preload this runs once, and Gunicorn's workers share the weights that it loads.
predictor = briskmlp.load_predictor(os.environ["MODEL"])
app = FastAPI()


# Not async: FastAPI then calls it from a pool of threads, and a large batch holds up no other.
@app.post("/predict")
def predict(records: Record | list[Record]) -> list[Record]:
    """Takes one record or a list of them, and gives a list."""
    try:
        predictions = predictor.predict(records).tolist()
        if not hasattr(predictor, "classes_"):
            return [{"prediction": prediction} for prediction in predictions]
        probabilities = predictor.predict_proba(records).tolist()
    except briskmlp.InputError as error:
        raise HTTPException(422, str(error)) from None
    classes = predictor.classes_.tolist()
    return [
        {"label": label, "probabilities": dict(zip(classes, row, strict=True))}
        for label, row in zip(predictions, probabilities, strict=True)
    ]
