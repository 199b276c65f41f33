"""JAX as a peer, under jit, and its twins of the cases that are longer than a line.

PyTorch builds the operands and reads the results, where JAX would compile for each new shape.
"""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import torch
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

import with_torch
from request import Request, Work

# These are read when the device is opened. JAX never gives back memory that it has taken.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.35"
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_default_matmul_precision", "highest")

xp = jnp
release = with_torch.release


@cache
def compiled(function: str, jit: bool) -> Callable[..., Any]:
    return jax.jit(eval(function)) if jit else eval(function)


def prepare(request: Request) -> Work:
    function = compiled(request.function, request.jit)
    device = jax.devices("gpu" if request.gpu else "cpu")[0]
    data: list[Any]
    if request.upload:
        data = [x.numpy() for x in with_torch.in_memory(request.operands, request.gpu)]
    else:
        data = [jnp.from_dlpack(x, device=device) for x in with_torch.on_device(request)]

    def work() -> Any:
        result = function(*(jax.device_put(data, device) if request.upload else data))
        return jax.device_get(result) if request.download else result

    return work


def wait(request: Request, result: Any) -> None:
    if not request.download:
        jax.block_until_ready(result)


def readable(result: Any) -> Any:
    return jax.tree.map(torch.from_dlpack, result)


def squared_distances(A: Array, B: Array) -> Array:
    return jnp.maximum((A**2).sum(1)[:, None] + (B**2).sum(1) - 2 * (A @ B.T), 0)


def fill_columns(A: Array, count: int) -> Array:
    return lax.fori_loop(0, count, lambda j, A: A.at[j].set(j + 1.0), A)


def ridge(X: Array, y: Array) -> Array:
    X = (X - X.mean(0)) / X.std(0, ddof=1)
    gram, moment, eye = X.T @ X, X.T @ y, jnp.eye(X.shape[1])
    return jnp.hstack([jnp.linalg.solve(gram + 10.0**k * eye, moment) for k in range(-2, 3)])


def logistic(X: Array, y: Array) -> Array:
    def update(_: Array, beta: Array) -> Array:
        mu = jax.nn.sigmoid(X @ beta)
        Z = X * jnp.sqrt(mu * (1 - mu))
        return beta + jnp.linalg.solve(Z.T @ Z, X.T @ (y - mu))

    return lax.fori_loop(0, 8, update, jnp.zeros((X.shape[1], 1)))


def randomized_svd(X: Array, sketch: Array) -> Array:
    def update(_: Array, Q: Array) -> Array:
        return jnp.linalg.qr(X @ (X.T @ Q)).Q

    Q = lax.fori_loop(0, 2, update, jnp.linalg.qr(X @ sketch).Q)
    return jnp.linalg.svdvals(Q.T @ X)


def gaussian_process(X: Array, y: Array, new: Array) -> Array:
    def kernel(A: Array, B: Array) -> Array:
        return jnp.exp(-squared_distances(A, B) / 8)

    L = jnp.linalg.cholesky(kernel(X, X) + 0.1 * jnp.eye(len(X)))
    V = solve_triangular(L, kernel(X, new), lower=True)
    z = solve_triangular(L, y, lower=True)
    return jnp.hstack([V.T @ z, 1 - (V**2).sum(0)[:, None]])


def k_means(X: Array) -> Array:
    def update(_: Array, centres: Array) -> Array:
        nearest = (X @ centres.T - (centres**2).sum(1) / 2).argmax(1)
        members = jax.nn.one_hot(nearest, len(centres), dtype=X.dtype)
        return members.T @ X / members.sum(0)[:, None]

    return lax.fori_loop(0, 20, update, X[: X.shape[1]])


def factorization(V: Array, W: Array, H: Array) -> Array:
    def update(_: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        W, H = state
        H = H * (W.T @ V) / (W.T @ W @ H + 1e-9)
        return W * (V @ H.T) / (W @ (H @ H.T) + 1e-9), H

    return lax.fori_loop(0, 50, update, (W, H))[1]


def neural_network(X: Array, Y: Array, W1: Array, W2: Array) -> Array:
    def update(_: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        W1, W2 = state
        hidden = jnp.tanh(X @ W1)
        error = (jax.nn.softmax(hidden @ W2, 1) - Y) / len(X)
        return W1 - 0.5 * (X.T @ (error @ W2.T * (1 - hidden**2))), W2 - 0.5 * (hidden.T @ error)

    return lax.fori_loop(0, 30, update, (W1, W2))[1]


def conjugate_gradients(A: Array, b: Array) -> Array:
    def update(_: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, direction, residual, previous = state
        image = A @ direction
        step = previous / (direction * image).sum()
        residual = residual - step * image
        size = (residual**2).sum()
        return x + step * direction, residual + size / previous * direction, residual, size

    return lax.fori_loop(0, 100, update, (jnp.zeros_like(b), b, b, (b**2).sum()))[0]


def ranks(A: Array) -> Array:
    """Of each row, for data without ties."""
    places = jnp.broadcast_to(jnp.arange(1, A.shape[-1] + 1, dtype=A.dtype), A.shape)
    return jnp.put_along_axis(jnp.empty_like(A), A.argsort(-1), places, -1, inplace=False)


def group_sums(X: Array, groups: Array, count: int) -> Array:
    return jax.ops.segment_sum(X, groups, count)


def neighbours(X: Array, Y: Array, k: int) -> Array:
    def of_one(x: Array) -> Array:
        return jnp.sqrt(-lax.top_k(-squared_distances(x[None], Y)[0], k)[0])

    return lax.map(of_one, X, batch_size=max(1, 2**27 // len(Y)))


def median(A: Array) -> Array:
    return jnp.median(A, -1)


def robust_scores(A: Array) -> Array:
    centred = A - median(A)[:, None]
    return centred / (1.4826 * median(abs(centred))[:, None])


def drawdown(A: Array) -> Array:
    wealth = (1 + A / 100).cumprod(1)
    return (1 - wealth / lax.cummax(wealth, 1)).max(1)
