"""Times the peers for bench/harness.R, by the same method as it times oclmatrix.

Each line of input is "repeats <tab> set-up <tab> expression"; each line of output is the median
seconds for one evaluation, or NA.
"""

import ctypes
import importlib.util
import math
import statistics
import sys
import time
import traceback
from typing import Any, Callable

import numpy

# CLBlast on a CPU needs no PyTorch.
torch: Any = importlib.import_module("torch") if importlib.util.find_spec("torch") else None

ROUNDS = 9


def randn(*shape: int, dtype: Any = None) -> Any:
    return torch.randn(*shape, dtype=dtype or torch.float64, device="cuda")


def load(path: str, shapes: list) -> list:
    """Reads row-major matrices of doubles into the host's ordinary memory."""
    with open(path, "rb") as file:
        return [torch.from_numpy(numpy.fromfile(file, count=math.prod(s)).reshape(s)) for s in shapes]


class Clblast:
    """CLBlast's product of random n x n matrices, on the first OpenCL device of a type."""

    GPU, CPU = 4, 2

    def __init__(self, n: int, dtype: type, kind: int = GPU) -> None:
        self.opencl = opencl = ctypes.CDLL("libOpenCL.so.1")
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        for name in ("clCreateContext", "clCreateCommandQueue", "clCreateBuffer"):
            getattr(opencl, name).restype = pointer
        platforms, count, device = (pointer * 16)(), ctypes.c_uint(), pointer()
        opencl.clGetPlatformIDs(16, platforms, ctypes.byref(count))
        for platform in platforms[: count.value]:
            if opencl.clGetDeviceIDs(pointer(platform), size(kind), 1, ctypes.byref(device), None) == 0:
                break
        context = pointer(opencl.clCreateContext(None, 1, ctypes.byref(device), None, None, None))
        self.queue = pointer(opencl.clCreateCommandQueue(context, device, size(0), None))

        def operand() -> tuple:
            data, copied_from_host = numpy.random.randn(n, n).astype(dtype), size(1 | 32)
            buffer = opencl.clCreateBuffer(
                context, copied_from_host, size(data.nbytes), pointer(data.ctypes.data), None
            )
            return pointer(buffer), size(0), size(n)

        library, is_double = ctypes.CDLL("libclblast.so.1"), dtype == numpy.float64
        self.gemm = library.CLBlastDgemm if is_double else library.CLBlastSgemm
        scalar = ctypes.c_double if is_double else ctypes.c_float
        column_major, plain = 102, 111
        self.arguments = (
            *(column_major, plain, plain, size(n), size(n), size(n), scalar(1)),
            *(*operand(), *operand(), scalar(0), *operand(), ctypes.byref(self.queue), None),
        )

    def __call__(self) -> None:
        assert self.gemm(*self.arguments) == 0 and self.opencl.clFinish(self.queue) == 0


def seconds(work: Callable[[], Any], repeats: int) -> float:
    times = []
    for turn in range(ROUNDS + 1):
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        if torch:
            torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / repeats)
        if turn >= 3 and sum(times[1:]) * repeats > 0.5:
            break
    return statistics.median(times[1:])


def main() -> None:
    for line in sys.stdin:
        repeats, setup, expression = line.rstrip("\n").replace("\\n", "\n").split("\t")
        scope = {"torch": torch, "numpy": numpy, "math": math, "randn": randn, "load": load, "Clblast": Clblast}
        try:
            exec(setup, scope)
            print(seconds(eval("lambda: " + expression, scope), int(repeats)), flush=True)
        except Exception:
            traceback.print_exc()
            print("NA", flush=True)
        scope.clear()
        if torch:
            torch.cuda.empty_cache()


main()
