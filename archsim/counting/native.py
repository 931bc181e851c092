"""Turn LLVM's text into machine code for this computer, and that into a built-in function."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm

METH_FASTCALL = 0x80
# Level 3 copies loops to take unchanging checks out of them, which is slow in a large module.
MAX_LINES_AT_LEVEL_3 = 400

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
# The optimiser can make a 128-bit division, which would call a C library that may not be loaded.
llvm.set_option("archsim", "--expand-div-rem-bits=64")

# All that machine code depends on, besides its text.
HOST = (
    llvm.llvm_version_info,
    llvm.get_process_triple(),
    llvm.get_host_cpu_name(),
    llvm.get_host_cpu_features().flatten(),
)


def _machine() -> Any:
    _, triple, cpu, features = HOST
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=2, jit=True)


MACHINE = _machine()
_engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
_lock = threading.Lock()
_addresses: dict[str, int] = {}


class _Method(ctypes.Structure):
    """Python's `PyMethodDef`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_methods: dict[str, _Method] = {}  # these must outlive the functions that are made from them
_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.POINTER(_Method), ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def object_code(text: str) -> bytes:
    """Optimise a kernel's module, and return its machine code."""
    level = 3 if text.count("\n") < MAX_LINES_AT_LEVEL_3 else 2
    options = llvm.create_pipeline_tuning_options(speed_level=level)
    options.loop_interleaving = False
    return optimised_code(text, MACHINE, options)


def optimised_code(text: str, machine: Any, options: Any) -> bytes:
    """Return a module's machine code, for one of LLVM's machines and its pipeline's options."""
    with _lock:
        module = llvm.parse_assembly(f'target datalayout = "{machine.target_data}"\n{text}')
        module.verify()
        module.triple = machine.triple
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        return bytes(machine.emit_object(module))


def address_of(name: str, code: bytes, imports: Sequence[str] = ()) -> int:
    """Load machine code that calls these functions of Python's, and find one that it defines."""
    with _lock:
        if name not in _addresses:
            for symbol in imports:
                address = ctypes.cast(ctypes.pythonapi[symbol], ctypes.c_void_p).value
                llvm.add_symbol(symbol, address)
            _engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            _engine.finalize_object()
            _addresses[name] = _engine.get_function_address(name)
    return _addresses[name]


def function(name: str, code: bytes, imports: list[str], own: object) -> Callable[..., Any]:
    """Return a function of some machine code as a built-in one. `own` is what it gets as `self`."""
    method = _Method(b"kernel", address_of(name, code, imports), METH_FASTCALL)
    made: Callable[..., Any] = _new_function(_methods.setdefault(name, method), own, None)
    return made
