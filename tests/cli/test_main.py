import os
import subprocess
import sys
from pathlib import Path

import pytest

import briskmlp
from briskmlp._cli.main import main
from briskmlp._workflow import inputs

VERBS = ("train", "predict", "evaluate", "update", "inspect", "export")


@pytest.mark.parametrize("verb", ["", *VERBS])
def test_help_has_examples(run, verb):
    shown = run(f"{verb} --help").ok().out
    assert f"  briskmlp {verb}" in shown.partition("Examples:")[2]


def test_help_loads_no_heavy_library():
    pytest.importorskip("typer", "0.23", reason="an earlier Typer imports Rich")
    script = (
        "import sys; from briskmlp._cli.main import main; main(['train', '--help']);"
        "print({'numpy', 'polars', 'sklearn', 'matplotlib', 'rich', 'pydantic'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("set()\n"), done.stdout + done.stderr


def test_version(run):
    assert run("--version").ok().out == f"briskmlp {briskmlp.__version__}\n"


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("", "--target"),
        ("--target y --colour", "--colour"),
        ("--target y --cv 1", "--cv"),
        ("--target y --cv 3 --test-size 0.1", "--cv"),
        ("--target y --test-size 20", "--test-size"),
        ("--target y --test-size nan", "--test-size"),
        ("--target y --time-limit 0", "--time-limit"),
        ("--target y --hidden 8,x", "--hidden"),
        ("--target y --hidden 8 --preset best", "--preset"),
        ("--target y --preset slow", "--preset"),
        ("--target y --seed -1", "--seed"),
        ("--target y --decimal ;", "--decimal"),
    ],
)
def test_misuse_is_exit_code_2_before_any_file_is_read(run, flags, named):
    run(f"train absent.csv {flags}").refused(named, code=2)


@pytest.mark.parametrize(
    ("fault", "code", "said"),
    [
        (RuntimeError("odd"), 1, "RuntimeError: odd"),
        (MemoryError(), 1, "not enough memory"),
        (OSError(28, "No space left on device", "x"), 1, "x: No space left"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_no_failure_is_a_traceback(monkeypatch, capsys, fault, code, said):
    def fail(*arguments, **options):
        raise fault

    monkeypatch.delenv("BRISKMLP_TRACEBACK", raising=False)
    monkeypatch.setattr(inputs, "read", fail)
    assert main(["inspect", "any.csv"]) == code
    shown = capsys.readouterr().err
    assert said in shown
    assert "Traceback" not in shown


def test_a_files_text_cannot_act_on_the_terminal(run):
    Path("odd.csv").write_text("[bold]a,\x1b[31mb\n1,x\n2,y\n")
    shown = run("inspect odd.csv").ok().out
    assert "[bold]a" in shown
    assert "\x1b" not in shown


def test_pipes_in_and_out_with_a_reader_that_leaves(model, data):
    script = "import sys; from briskmlp._cli.main import main; sys.exit(main())"
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-c", script, "predict", model, "-"],
        input=data.write_csv().encode(),
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [
        ("onnx", "export churn.mlp -o m.onnx", "onnx"),
        ("python_calamine", "inspect book.xlsx", "excel"),
    ],
)
def test_a_missing_extra_is_named(run, model, data, monkeypatch, module, command, extra):
    pytest.importorskip("xlsxwriter")
    data.write_excel("book.xlsx")
    monkeypatch.setitem(sys.modules, module, None)
    run(command).refused(f"briskmlp[{extra}]")
