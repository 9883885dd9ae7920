"""Small statistical functions.

SciPy has them all, but importing it would double the time of a rebuild after a note is edited.
"""

import math

import numpy as np

from generator.datatypes.model_output import FloatArray

# The two-sided 95% critical values of Student's t for 1 to 4 degrees of freedom.
_T_CRITICAL_VALUES = (12.7062, 4.3027, 3.1824, 2.7764)


def compute_kendall_tau(first: FloatArray, second: FloatArray) -> float | None:
    """Return Kendall's tau-b rank correlation, from -1 to 1, or None if either array is constant."""
    first_signs, second_signs = (np.sign(values[:, None] - values) for values in (first, second))
    denominator = math.sqrt(np.count_nonzero(first_signs) * np.count_nonzero(second_signs))
    return float((first_signs * second_signs).sum()) / denominator if denominator else None


def compute_t_critical_value(degrees_of_freedom: int) -> float:
    """Return the critical value of Student's t for a two-sided 95% confidence interval."""
    if degrees_of_freedom <= len(_T_CRITICAL_VALUES):
        return _T_CRITICAL_VALUES[degrees_of_freedom - 1]
    # Use the Cornish-Fisher expansion about the normal quantile, which is accurate to three decimals from 5
    # degrees of freedom.
    return sum(
        term / degrees_of_freedom**power
        for power, term in enumerate((1.959964, 2.3723, 2.8225, 2.5558, 1.5895))
    )


def build_distance_matrix(triangle: FloatArray, size: int) -> FloatArray:
    """Return the symmetric `size` x `size` matrix with a zero diagonal and this flat upper `triangle`."""
    matrix = np.zeros((size, size))
    matrix[np.triu_indices(size, 1)] = triangle
    return matrix + matrix.T
