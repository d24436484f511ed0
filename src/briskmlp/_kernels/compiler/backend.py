"""LLVM: from a module's text to object code, and from object code to an address to call."""

from typing import Any

import llvmlite.binding as llvm

from .host import target_machine

_engines: list[Any] = []  # they own the memory that the code lies in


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
