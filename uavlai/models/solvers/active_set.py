"""An exact solver for the one problem behind both the LASSO and linear support vector regression:

    minimise  b'Gb / 2 - c'b + penalty sum(|b|)   subject to  |b| <= bound

Neighbouring bands are so alike that coordinate descent stalls on it. This is an active-set method after
Goldfarb and Idnani 1983. A coefficient is either held, at zero or at the bound, or free. The free ones
always satisfy their optimality conditions, through a Cholesky factor U'U of their part of G. The held one
that most violates its condition then moves until it is satisfied, and a free one that reaches zero or the
bound on the way is held there. A band that depends linearly on the free ones so replaces one of them,
which is why repeated rows and more bands than rows do no harm. Every step lowers the objective.
"""

from typing import Any

import numpy as np

from uavlai.compiled import kernel

# Sums may be vectorised, while infinities keep their meaning. Without wrappers, compiling is quicker.
_inner = kernel(fastmath={"reassoc", "contract"}, no_cpython_wrapper=True, no_cfunc_wrapper=True)
# The share of a band's variance below which it counts as a combination of the free bands.
_DEPENDENT = 1e-13


@_inner
def _add(total: np.ndarray, factor: float, matrix: np.ndarray, row: int) -> None:
    for j in range(len(total)):
        total[j] += factor * matrix[row, j]


@_inner
def _add_rows(total: np.ndarray, factors: np.ndarray, matrix: np.ndarray, rows: np.ndarray, n: int) -> None:
    """total += factors[:n] @ matrix[rows[:n]], four rows to a pass."""
    for i in range(0, n - 3, 4):
        a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        fa, fb, fc, fd = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for j in range(len(total)):
            total[j] += fa * matrix[a, j] + fb * matrix[b, j] + fc * matrix[c, j] + fd * matrix[d, j]
    for i in range(n - n % 4, n):
        for j in range(len(total)):
            total[j] += factors[i] * matrix[rows[i], j]


@_inner
def _covariances(row: np.ndarray, band: int, X: np.ndarray, rows: np.ndarray, shares: np.ndarray) -> None:
    """One row of G. Centring one side of the product is enough, so X is never copied."""
    factors = np.empty(len(rows))
    mean = 0.0
    for i in range(len(rows)):
        factors[i] = X[rows[i], band]
        mean += shares[i] * factors[i]
    for i in range(len(rows)):
        factors[i] = shares[i] * (factors[i] - mean)
    for j in range(len(row)):
        row[j] = 0.0
    _add_rows(row, factors, X, rows, len(rows))


@_inner
def _forward(U: np.ndarray, vector: np.ndarray, k: int) -> float:
    """Solve U'x = vector in place, and return x'x."""
    square = 0.0
    for i in range(k):
        value = vector[i] / U[i, i]
        vector[i] = value
        square += value * value
        # Unsigned indices spare the test for negative ones, which would prevent vectorisation.
        for j in range(np.uint64(i + 1), np.uint64(k)):
            vector[j] -= value * U[i, j]
    return square


@_inner
def _backward(U: np.ndarray, vector: np.ndarray, k: int, factor: float, x: np.ndarray) -> None:
    """Solve U x = factor * vector."""
    for i in range(k - 1, -1, -1):
        value = factor * vector[i]
        for j in range(np.uint64(i + 1), np.uint64(k)):
            value -= U[i, j] * x[j]
        x[i] = value / U[i, i]


@_inner
def _remove(U: np.ndarray, free: np.ndarray, gone: int, k: int) -> None:
    """Drop a column of the factor, and make it triangular again by Givens rotations."""
    one = np.uint64(1)
    for i in range(k):
        for j in range(np.uint64(max(gone, i - 1)), np.uint64(k - 1)):
            U[i, j] = U[i, j + one]
    for i in range(gone, k - 1):
        free[i] = free[i + 1]
        length = np.sqrt(U[i, i] * U[i, i] + U[i + 1, i] * U[i + 1, i])
        cos, sin = U[i, i] / length, U[i + 1, i] / length
        for j in range(np.uint64(i), np.uint64(k - 1)):
            upper, lower = U[i, j], U[i + 1, j]
            U[i, j], U[i + 1, j] = cos * upper + sin * lower, cos * lower - sin * upper


@kernel
def minimise(
    b: np.ndarray,
    c: np.ndarray,
    penalty: float,
    bound: float,
    tolerance: float,
    G: np.ndarray,
    known: np.ndarray,
    U: np.ndarray,
    X: np.ndarray,
    rows: np.ndarray,
    shares: np.ndarray,
) -> float:
    """Move `b` from any feasible start to the minimum. Returns the worst violation of optimality left.

    Rows of G that are not `known` are filled when first needed, as covariances of the columns of
    `X[rows]` weighted by `shares`. `U` is scratch space of G's shape.
    """
    p = len(b)
    free, sign = np.empty(p, np.int64), np.empty(p)
    pull, gradient, column, move = np.empty(p), np.empty(p), np.empty(p), np.empty(p)
    # Plain literals would have Numba compile each callee twice.
    k: Any = np.int64(0)
    nobody: Any = np.int64(-1)
    for j in range(p):
        pull[j] = c[j]  # c, less the pull of the coefficients at the bound
        sign[j] = 1.0 if b[j] > 0 else -1.0
    for j in range(p):
        if b[j] == 0:
            continue
        if not known[j]:
            _covariances(G[j], j, X, rows, shares)
            known[j] = True
        if abs(b[j]) == bound:
            _add(pull, -b[j], G, j)
            continue
        for i in range(k):
            column[i] = G[j, free[i]]
        pivot = G[j, j] - _forward(U, column, k)
        if pivot > 1e-9 * G[j, j] > 1e-18:
            for i in range(k):
                U[i, k] = column[i]
            U[k, k], free[k] = np.sqrt(pivot), j
            k += 1
        else:
            b[j] = 0.0

    worst = np.inf
    for _ in range(1000 + 50 * p):
        # The gradient is computed afresh each round, so rounding errors cannot add up unseen.
        for j in range(p):
            gradient[j] = pull[j]
        for i in range(k):
            move[i] = -b[free[i]]
        _add_rows(gradient, move, G, free, k)
        drift = 0.0
        for i in range(k):
            column[i] = gradient[free[i]] - penalty * sign[free[i]]
            drift = max(drift, abs(column[i]))
        entering, excess = nobody, 0.0
        for j in range(p):
            violation = abs(gradient[j]) - penalty
            if abs(b[j]) == bound:
                violation = penalty - sign[j] * gradient[j]
            if violation > excess:
                entering, excess = j, violation
        worst = max(drift, excess)
        if worst <= tolerance:
            break
        way, pivot, remaining = 0.0, 0.0, 1.0
        if drift > tolerance:
            entering = nobody  # First settle the free coefficients, by a Newton step.
        else:
            if not known[entering]:
                _covariances(G[entering], entering, X, rows, shares)
                known[entering] = True
            if b[entering] == 0:
                way = sign[entering] = 1.0 if gradient[entering] > 0 else -1.0
            else:
                way = -sign[entering]
                _add(pull, b[entering], G, entering)

        while True:
            if entering < 0:
                for i in range(k):
                    column[i] = remaining * (gradient[free[i]] - penalty * sign[free[i]])
                _forward(U, column, k)
                _backward(U, column, k, 1.0, move)
                step, moving = 1.0, k
            else:
                for i in range(k):
                    column[i] = G[entering, free[i]]
                diagonal = G[entering, entering]
                pivot = max(diagonal - _forward(U, column, k), _DEPENDENT * diagonal)
                _backward(U, column, k, -way, move)
                free[k], move[k] = entering, way
                step, moving = excess / pivot, k + 1
            blocker, stop = nobody, 0.0
            for i in range(moving):
                j = free[i]
                end = 0.0 if move[i] * sign[j] < 0 else sign[j] * bound
                if abs(end - b[j]) < step * abs(move[i]):
                    blocker, stop, step = i, end, abs((end - b[j]) / move[i])
            for i in range(moving):
                b[free[i]] += step * move[i]
            if blocker < 0:
                if entering >= 0:
                    for i in range(k):
                        U[i, k] = column[i]
                    U[k, k] = np.sqrt(pivot)
                    k += 1
                break
            b[free[blocker]] = stop
            if stop != 0:
                _add(pull, -stop, G, free[blocker])
            if blocker == k:
                break
            _remove(U, free, blocker, k)
            k -= 1
            remaining *= 1 - step
            excess = max(excess - step * pivot, 0.0)
    return worst
