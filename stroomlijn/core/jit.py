"""The Numba configuration and intrinsics for the loops that run once per reading."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from stroomlijn.core.paths import get_cache_path

# By default Numba writes its cache inside the installed package.
numba.config.CACHE_DIR = numba.config.CACHE_DIR or str(get_cache_path("numba"))  # type: ignore[attr-defined]

# Callers allocate every array, so kernels need no reference counting, which would double their run time.
# Numba invalidates a kernel's cache only when its own file changes, so a kernel must not use a kernel or
# constant of another file.
_JIT_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "forceinline": True, "_nrt": False}
jit_kernel = numba.njit(cache=True, **_JIT_OPTIONS)
# Kernels call an intrinsic without its first argument, which a type annotation cannot express.
_define_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic


@_define_intrinsic
def prefetch_array(_typing_context: Any, array: Any) -> Any:
    """Prefetch the first cache line of `array` for writing. Callable only from a kernel."""

    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(
            context.make_array(array)(context, builder, arguments[0]).data, cgutils.voidptr_t
        )
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, *map(cgutils.int32_t, (1, 3, 1))])
        return context.get_dummy_value()

    return numba.void(array), generate_code


@_define_intrinsic
def load_int64(_typing_context: Any, data: Any, offset: Any) -> Any:
    """Return the 8 bytes of `data` at `offset` as a little-endian integer. Callable only from a kernel."""

    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = builder.gep(context.make_array(data)(context, builder, arguments[0]).data, [arguments[1]])
        return builder.load(builder.bitcast(pointer, ir.IntType(64).as_pointer()), align=1)

    return numba.int64(data, offset), generate_code
