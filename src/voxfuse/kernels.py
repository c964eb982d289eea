"""The loops that NumPy cannot express, as machine code.

numba compiles a kernel once for each machine and each combination of argument types. Later
processes link the stored machine code with llvmlite, and do not import numba, which is slow.
"""

import ctypes
import hashlib
import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar, TypeVarTuple, cast

import numpy as np
import platformdirs

from voxfuse.types import Floats

Function = TypeVar("Function", bound=Callable[..., Any])
Each = TypeVarTuple("Each")
Kinds: TypeAlias = tuple[tuple[np.dtype[Any], int], ...]
"""The element type and number of dimensions of each argument; a scalar has none."""

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    # Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}
_RESULTS = {None: None, int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool}
_ENTRY = "voxfuse_kernel"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_undeclared: list[Callable[..., Any]] = []
"""The kernels that numba does not know yet."""
_linking = threading.Lock()
"""Without it, two threads link one kernel, and the cache frees a copy while it runs."""


class _Linked(NamedTuple):
    call: Callable[..., Any]
    library: object
    """Keeps the machine code in memory."""


def kernel(function: Function) -> Function:
    """Run a function as machine code, without the GIL.

    A kernel takes C-contiguous arrays and scalars by position, and returns None, an int, a float
    or a bool, as annotated. It neither allocates nor raises: its caller passes the outputs and the
    scratch space. It may call the kernels of its own file and of this one, since only their edits
    renew the stored code. Among themselves, kernels may also pass slices and tuples.
    """

    @wraps(function)
    def run(*arguments: Any) -> Any:
        kinds, values = [], list[Any]()
        for array in map(np.asarray, arguments):
            if not array.flags.c_contiguous:
                raise TypeError(f"{function.__name__} needs C-contiguous arrays")
            kinds.append((array.dtype, array.ndim))
            values += (array.ctypes.data, *array.shape) if array.ndim else (array.item(),)
        with _linking:
            linked = _linked(function, tuple(kinds))
        return linked.call(*values)

    _undeclared.append(run)
    return cast(Function, run)


@kernel
def dot(one: Floats, other: Floats) -> float:
    """Return the inner product over the length of `one`, for use inside other kernels."""
    total = np.float32(0.0)
    for i in range(len(one)):
        total += one[i] * other[i]
    return float(total)


def contiguous(*arrays: *Each) -> tuple[*Each]:
    """Return the inputs of a kernel in C order, copying only those that are not."""
    return cast(tuple[*Each], tuple(np.ascontiguousarray(cast(Any, array)) for array in arrays))


@cache
def _linked(function: Callable[..., Any], kinds: Kinds) -> _Linked:
    import llvmlite.binding as llvm

    parameters = [
        parameter
        for dtype, ndim in kinds
        for parameter in (
            (ctypes.c_void_p, *[ctypes.c_int64] * ndim)
            if ndim
            else (np.ctypeslib.as_ctypes_type(dtype),)
        )
    ]
    prototype = ctypes.CFUNCTYPE(_RESULTS[function.__annotations__["return"]], *parameters)
    builder = llvm.JITLibraryBuilder().add_object_img(_machine_code(function, kinds))
    linker = llvm.create_lljit_compiler(_target_machine(), suppress_errors=True)
    try:
        library = builder.add_current_process().export_symbol(_ENTRY).link(linker, _ENTRY)
    except RuntimeError:  # It needs a function that only numba provides, on this platform.
        compiled = _c_function(function, kinds)
        return _Linked(prototype(compiled.address), compiled)
    return _Linked(prototype(library[_ENTRY]), (library, linker))


@cache
def _host() -> tuple[str, str, str]:
    """The operating system, the processor and its instruction sets."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _target_machine() -> Any:
    import llvmlite.binding as llvm

    triple, processor, features = _host()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(processor, features, opt=3, jit=True)


def _machine_code(function: Callable[..., Any], kinds: Kinds) -> bytes:
    """Read the stored object file, or compile and store it.

    It is kept beside the source or, if that folder is read-only, in the user's cache. Its checksum
    covers the source too, so a damaged file and an outdated one are both replaced.
    """
    source = Path(inspect.getfile(function))
    sources = source.read_bytes() + Path(__file__).read_bytes()
    variant = hashlib.sha256(repr((kinds, _host())).encode()).hexdigest()[:16]
    name = f"{source.stem}.{function.__name__}.{variant}.kernel"
    folders = source.parent / "__pycache__", platformdirs.user_cache_path("voxfuse") / "kernels"
    for folder in folders:
        with suppress(OSError):
            stored = (folder / name).read_bytes()
            checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(sources + code).digest():
                return code
    code = _compile(function, kinds)
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(hashlib.sha256(sources + code).digest() + code)
            break
    return code


def _compile(function: Callable[..., Any], kinds: Kinds) -> bytes:
    """Return an object file that holds the kernel as the C function `_ENTRY`."""
    import llvmlite.binding as llvm

    compiled = _c_function(function, kinds)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name == compiled.native_name:
            symbol.name = _ENTRY
        elif not symbol.is_declaration and not symbol.name.startswith("llvm."):
            symbol.linkage = "internal"
    machine = _target_machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
    builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)


def _c_function(function: Callable[..., Any], kinds: Kinds) -> Any:
    """Have numba compile a function that takes each array as its address and its shape."""
    import numba
    from numba.extending import overload

    options = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    while _undeclared:
        run = _undeclared.pop()
        overload(run, jit_options=options, strict=False)(_constant(inspect.unwrap(run)))
    types, parameters, arguments = [], [], []
    for place, (dtype, ndim) in enumerate(kinds):
        name, element = f"argument{place}", numba.from_dtype(dtype)
        shape = [f"{name}_size{axis}" for axis in range(ndim)]
        types += [numba.types.CPointer(element), *[numba.int64] * ndim] if ndim else [element]
        parameters += [name, *shape]
        arguments.append(f"carray({name}, ({', '.join(shape)},))" if ndim else name)
    names = {"carray": numba.carray, "function": numba.njit(function, **options)}
    entry = eval(f"lambda {', '.join(parameters)}: function({', '.join(arguments)})", names)
    result = function.__annotations__["return"]
    returns = numba.from_dtype(np.dtype(result)) if result else numba.void
    return numba.cfunc(returns(*types), **_OPTIONS)(entry)


def _constant(value: Any) -> Callable[..., Any]:
    return lambda *_, **__: value
