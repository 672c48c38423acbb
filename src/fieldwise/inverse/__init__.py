"""General inverse problems: linear ones by the singular-value decomposition, and others by Levenberg-Marquardt."""

from fieldwise.inverse.kronecker import TensorSolution, solve_kronecker
from fieldwise.inverse.linear import LinearSolution, solve_linear
from fieldwise.inverse.nonlinear import solve_nonlinear
from fieldwise.inverse.solution import Solution

__all__ = ["LinearSolution", "Solution", "TensorSolution", "solve_kronecker", "solve_linear", "solve_nonlinear"]
