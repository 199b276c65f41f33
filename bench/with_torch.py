"""PyTorch as a peer, in eager mode, and its twins of the cases that are longer than a line."""

import math
from functools import lru_cache
from typing import Any

import numpy
import torch
from torch import Tensor

from request import Operand, Request, Work

DEVICES = {True: "cuda", False: "cpu"}
xp = torch


def build(operand: Operand, transposed: bool, gpu: bool) -> Tensor:
    dtype = {"double": torch.float64, "float": torch.float32, "integer": torch.int64}[operand.type]
    values = torch.from_numpy(numpy.fromfile(operand.file)).to(DEVICES[gpu], dtype)
    size = math.prod(operand.shape)
    x = values.repeat(math.ceil(size / len(values)))[:size].view(operand.shape[::-1])
    if operand.type == "integer":
        # Whole numbers are subscripts, which R counts from 1.
        x = x - 1
    if operand.gram:
        x = x @ x.T
        x.diagonal().add_(operand.shape[0])
    return (x if transposed else x.t()).clone(memory_format=torch.contiguous_format)


def on_device(request: Request) -> list[Tensor]:
    tensors = [build(x, request.transposed, request.gpu) for x in request.operands]
    wait(request)
    return tensors


@lru_cache(1)
def in_memory(operands: tuple[Operand, ...], gpu: bool) -> list[Tensor]:
    return [build(x, False, gpu).cpu() for x in operands]


def download(result: Any) -> Any:
    if isinstance(result, tuple):
        return [download(x) for x in result]
    return result.cpu() if result.ndim else result.item()


def prepare(request: Request) -> Work:
    function, device = eval(request.function), DEVICES[request.gpu]
    data = in_memory(request.operands, request.gpu) if request.upload else on_device(request)
    if request.pinned and request.gpu:
        data = [x.pin_memory() for x in data]

    def work() -> Any:
        if request.upload:
            result = function(*[x.to(device, non_blocking=request.pinned) for x in data])
        else:
            result = function(*data)
        return download(result) if request.download else result

    return work


def wait(request: Request, result: Any = None) -> None:
    if request.gpu:
        torch.cuda.synchronize()


def readable(result: Any) -> Any:
    return result


def release(request: Request) -> None:
    wait(request)
    torch.cuda.empty_cache()


def fill_columns(A: Tensor, count: int) -> Tensor:
    A = A.clone()
    for j in range(count):
        A[j].fill_(j + 1)
    return A


def ridge(X: Tensor, y: Tensor) -> Tensor:
    X = (X - X.mean(0)) / X.std(0)
    gram, moment = X.T @ X, X.T @ y
    eye = torch.eye(len(gram), dtype=X.dtype, device=X.device)
    return torch.cat([torch.linalg.solve(gram + 10.0**k * eye, moment) for k in range(-2, 3)], 1)


def logistic(X: Tensor, y: Tensor) -> Tensor:
    beta = X.new_zeros(X.shape[1], 1)
    for _ in range(8):
        mu = torch.sigmoid(X @ beta)
        Z = X * (mu * (1 - mu)).sqrt()
        beta = beta + torch.linalg.solve(Z.T @ Z, X.T @ (y - mu))
    return beta


def randomized_svd(X: Tensor, sketch: Tensor) -> Tensor:
    Q = torch.linalg.qr(X @ sketch).Q
    for _ in range(2):
        Q = torch.linalg.qr(X @ (X.T @ Q)).Q
    return torch.linalg.svdvals(Q.T @ X)


def gaussian_process(X: Tensor, y: Tensor, new: Tensor) -> Tensor:
    def kernel(A: Tensor, B: Tensor) -> Tensor:
        return torch.exp(-(torch.cdist(A, B) ** 2) / 8)

    K = kernel(X, X)
    K.diagonal().add_(0.1)
    L = torch.linalg.cholesky(K)
    V = torch.linalg.solve_triangular(L, kernel(X, new), upper=False)
    z = torch.linalg.solve_triangular(L, y, upper=False)
    return torch.cat([V.T @ z, 1 - (V**2).sum(0)[:, None]], 1)


def k_means(X: Tensor) -> Tensor:
    k = X.shape[1]
    centres = X[:k]
    for _ in range(20):
        nearest = (X @ centres.T - (centres**2).sum(1) / 2).argmax(1)
        members = torch.nn.functional.one_hot(nearest, k).double()
        centres = members.T @ X / members.sum(0)[:, None]
    return centres


def factorization(V: Tensor, W: Tensor, H: Tensor) -> Tensor:
    for _ in range(50):
        H = H * (W.T @ V) / (W.T @ W @ H + 1e-9)
        W = W * (V @ H.T) / (W @ (H @ H.T) + 1e-9)
    return H


def neural_network(X: Tensor, Y: Tensor, W1: Tensor, W2: Tensor) -> Tensor:
    for _ in range(30):
        hidden = torch.tanh(X @ W1)
        error = (torch.softmax(hidden @ W2, 1) - Y) / len(X)
        W1 = W1 - 0.5 * (X.T @ (error @ W2.T * (1 - hidden**2)))
        W2 = W2 - 0.5 * (hidden.T @ error)
    return W2


def conjugate_gradients(A: Tensor, b: Tensor) -> Tensor:
    x, direction, residual = torch.zeros_like(b), b, b
    size = (residual**2).sum()
    for _ in range(100):
        image = A @ direction
        step = size / (direction * image).sum()
        x, residual = x + step * direction, residual - step * image
        previous, size = size, (residual**2).sum()
        direction = residual + size / previous * direction
    return x


def ranks(A: Tensor) -> Tensor:
    """Of each row, for data without ties."""
    order = A.argsort(-1)
    places = torch.arange(1, A.shape[-1] + 1, dtype=A.dtype, device=A.device)
    return torch.empty_like(A).scatter_(-1, order, places.expand_as(A))


def group_sums(X: Tensor, groups: Tensor, count: int) -> Tensor:
    return X.new_zeros(count, X.shape[1]).index_add_(0, groups, X)


def neighbours(X: Tensor, Y: Tensor, k: int) -> Tensor:
    parts = X.split(max(1, 2**28 // len(Y)))
    return torch.cat([torch.cdist(part, Y).topk(k, largest=False).values for part in parts])


def median(A: Tensor) -> Tensor:
    """Of each row. PyTorch's own takes the lower of the two in the middle."""
    return A.median(-1).values if A.shape[-1] % 2 else A.quantile(0.5, -1)


def robust_scores(A: Tensor) -> Tensor:
    centred = A - median(A)[:, None]
    return centred / (1.4826 * median(centred.abs())[:, None])


def drawdown(A: Tensor) -> Tensor:
    wealth = (1 + A / 100).cumprod(1)
    return (1 - wealth / wealth.cummax(1).values).amax(1)
