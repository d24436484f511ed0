"""The CPU that the kernels are compiled for, and LLVM's code generator and loader for it."""

import os

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import DTypeLike

# The process's own, which under emulation is not the hardware's.
TRIPLE = llvm.get_process_triple()
IS_X86 = TRIPLE.startswith("x86_64")
IS_ARM = TRIPLE.startswith(("aarch64", "arm64"))
CACHE_LINE_BYTES = 64
CHECKS_BOUNDS = os.environ.get("BRISKMLP_BOUNDSCHECK") == "1"

_CHOSEN_NAME = os.environ.get("BRISKMLP_CPU_NAME")
_CHOSEN_FEATURES = os.environ.get("BRISKMLP_CPU_FEATURES")
_engines: list[llvm.ExecutionEngine] = []  # they own the memory that the code lies in
_PROBE = """
define <16 x bfloat> @probe(<16 x float> %x) {
  %twice = fadd <16 x float> %x, %x
  %rounded = fptrunc <16 x float> %twice to <16 x bfloat>
  ret <16 x bfloat> %rounded
}"""


def _features() -> str:
    """The features that amend those of the CPU's name, as LLVM writes them: "+avx2,-fma"."""
    if _CHOSEN_FEATURES is not None or _CHOSEN_NAME:
        # Without "64bit", LLVM would abort at a name that it does not know, and not just warn.
        return ",".join(filter(None, ["+64bit" * IS_X86, _CHOSEN_FEATURES]))
    try:
        return llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system
        return ""


CPU_NAME = _CHOSEN_NAME or llvm.get_host_cpu_name()
CPU_FEATURES = _features()


def target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    target, relocation = llvm.Target.from_triple(TRIPLE), "static" if IS_X86 else "default"
    return target.create_target_machine(CPU_NAME, CPU_FEATURES, 2, relocation, jit=True)


def _extensions() -> set[str]:
    """The CPU's vector instruction sets. For a chosen CPU, they show in what LLVM emits for it."""
    if not IS_X86 or (_CHOSEN_FEATURES is None and not _CHOSEN_NAME):
        return {feature[1:] for feature in CPU_FEATURES.split(",") if feature.startswith("+")}
    code = target_machine().emit_assembly(llvm.parse_assembly(_PROBE, llvm.create_context()))
    signs = {"avx": "%ymm", "avx512f": "%zmm", "avx512bf16": "vcvtneps2bf16"}
    return {name for name, sign in signs.items() if sign in code}


def _vector_unit() -> tuple[int, int]:
    """Bytes in a vector register, and how many registers there are."""
    # Lets the tests run another CPU's shapes: LLVM splits a vector that is too wide.
    if forced := os.environ.get("_BRISKMLP_VECTOR_UNIT"):
        width, count = forced.split("x")
        return int(width), int(count)
    if "avx512f" in _EXTENSIONS:
        return 64, 32
    if "avx" in _EXTENSIONS:
        return 32, 16
    return 16, 16 if IS_X86 else 32


_EXTENSIONS = _extensions()
VECTOR_BYTES, REGISTERS = _vector_unit()
HAS_AVX512 = "avx512f" in _EXTENSIONS and VECTOR_BYTES == 64
HAS_BFLOAT16 = HAS_AVX512 and "avx512bf16" in _EXTENSIONS


def lane_count(dtype: DTypeLike) -> int:
    """Numbers of this type in one vector."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def object_code(text: str) -> bytes:
    machine = target_machine()
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)


def load(code: bytes, symbol: str) -> int:
    machine, empty = target_machine(), llvm.parse_assembly("", llvm.create_context())
    empty.triple = machine.triple
    llvm.check_jit_execution()
    engine = llvm.create_mcjit_compiler(empty, machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return engine.get_function_address(symbol)
