"""`briskmlp export`."""

from typing import Annotated

from .. import _console as console
from .._atomic import check_outputs, replacing
from .._errors import InputError, import_extra
from .._messages import Redactor
from . import flags
from .flags import option


@flags.reads_a_file
def export(
    model: flags.ModelFile,
    output: Annotated[str, option("--output", "FILE.onnx", "The file to write.", "-o")],
    check: Annotated[
        str | None, option("--check", "DATA", "Compare ONNX Runtime with the model on these rows.")
    ] = None,
    quantiles: Annotated[
        list[str] | None,
        option("--quantiles", "P,Q", "The levels to give, for a model trained with --intervals."),
    ] = None,
    reading: flags.ReadOptions = flags.DETECTED,
    json: flags.Json = False,
) -> None:
    """Write a model as ONNX, with the encoding of its columns inside.

    With --check, the file is written only if it gives the model's answers within 1e-4.

    \b
    Examples:
      briskmlp export churn.mlp -o churn.onnx
      briskmlp export churn.mlp -o churn.onnx --check customers.csv
    """
    levels = flags.quantile_levels(quantiles) or None
    if check is None and reading != flags.DETECTED:
        flags.misuse("--check", "the flags for reading a table need one to read.")
    for module in ("onnx", "onnxruntime") if check else ("onnx",):
        import_extra(module, "onnx", "Exporting to ONNX")
    from .._export.estimators import TOLERANCE, onnx_difference, to_onnx
    from .._workflow import inputs
    from .._workflow.saved import open_model

    check_outputs({"-o": output}, model, check)
    saved = open_model(model)
    raw = None if check is None else inputs.read(check, reading, saved.schema.columns).raw
    names = [*(column.name for column in saved.schema.columns), *(raw.names if raw else ())]
    result: dict[str, object] = {"output": output}
    message = f"Wrote {output}."
    with console.working("Exporting"), replacing(output) as scratch:
        to_onnx(saved.estimator, scratch, quantiles=levels)
        if raw is not None:
            X = saved.schema.read(raw)
            X = X if saved.model else saved.matrix(X)
            difference = onnx_difference(saved.estimator, scratch, X)
            if not difference <= TOLERANCE:
                raise InputError(
                    f"On {check}, ONNX Runtime differs from the model by {difference:.2g}, more "
                    f"than {TOLERANCE:g}. {output} was not written."
                )
            result |= {"rows": raw.height, "difference": difference, "tolerance": TOLERANCE}
            message += (
                f" On {raw.height:,} rows, ONNX Runtime matches the model: the largest "
                f"difference is {difference:.2g}, and {TOLERANCE:g} is allowed."
            )
    if json:
        console.show_json(result, Redactor(names, [model, output, check]))
    else:
        console.show(message)
