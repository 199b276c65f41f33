"""CLBlast as a peer, for the product of two square matrices only. It needs no PyTorch."""

import ctypes
from ctypes import byref
from ctypes import c_size_t as size
from ctypes import c_void_p as pointer
from functools import cache

import numpy

from request import Operand, Request, Work

GPU, CPU = 4, 2
READ_WRITE, COPY_HOST_PTR = 1, 32
COLUMN_MAJOR, NOT_TRANSPOSED = 102, 111

opencl, clblast = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
for name in ("clCreateContext", "clCreateCommandQueue", "clCreateBuffer"):
    getattr(opencl, name).restype = pointer
buffers: list[pointer] = []


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"OpenCL or CLBlast returned {status}")


@cache
def open_device(kind: int) -> tuple[pointer, pointer]:
    """A context and a queue on the first device of a kind."""
    platforms, count, device = (pointer * 16)(), ctypes.c_uint(), pointer()
    check(opencl.clGetPlatformIDs(16, platforms, byref(count)))
    for platform in platforms[: count.value]:
        if opencl.clGetDeviceIDs(pointer(platform), size(kind), 1, byref(device), None) == 0:
            break
    context = pointer(opencl.clCreateContext(None, 1, byref(device), None, None, None))
    return context, pointer(opencl.clCreateCommandQueue(context, device, size(0), None))


class Product:
    def __init__(self, A: Operand, B: Operand, gpu: bool) -> None:
        self.context, self.queue = open_device(GPU if gpu else CPU)
        self.n, is_double = A.shape[0], A.type == "double"
        self.dtype = numpy.float64 if is_double else numpy.float32
        self.gemm = clblast.CLBlastDgemm if is_double else clblast.CLBlastSgemm
        scalar = ctypes.c_double if is_double else ctypes.c_float
        a, b, self.result = self.upload(A), self.upload(B), self.upload(B)
        n, offset = size(self.n), size(0)
        self.arguments = (
            *(COLUMN_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, n, n, n),
            *(scalar(1), a, offset, n, b, offset, n, scalar(0), self.result, offset, n),
            *(byref(self.queue), None),
        )

    def upload(self, operand: Operand) -> pointer:
        data = numpy.resize(numpy.fromfile(operand.file).astype(self.dtype), self.n**2)
        flags, address = size(READ_WRITE | COPY_HOST_PTR), pointer(data.ctypes.data)
        buffer = opencl.clCreateBuffer(self.context, flags, size(data.nbytes), address, None)
        buffers.append(pointer(buffer))
        return buffers[-1]

    def __call__(self) -> "Product":
        check(self.gemm(*self.arguments))
        return self


def prepare(request: Request) -> Work:
    A, B = request.operands
    return Product(A, B, request.gpu)


def wait(request: Request, product: Product) -> None:
    check(opencl.clFinish(product.queue))


def readable(product: Product) -> numpy.ndarray:
    data = numpy.empty(product.n**2, product.dtype)
    span = size(0), size(data.nbytes), pointer(data.ctypes.data)
    check(opencl.clEnqueueReadBuffer(product.queue, product.result, True, *span, 0, None, None))
    return data


def release(request: Request) -> None:
    while buffers:
        opencl.clReleaseMemObject(buffers.pop())
