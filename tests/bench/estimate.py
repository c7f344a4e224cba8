"""A measured value with its standard error. Estimates that are combined must be independent."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value + other.value, math.hypot(self.error, other.error))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self + other.times(-1)

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.error * abs(factor))


def mean(readings: Sequence[float]) -> Estimate:
    return Estimate(statistics.mean(readings), statistics.stdev(readings) / len(readings)**0.5)


def interquartile_mean(readings: Sequence[float]) -> Estimate:
    """The mean of the middle half. Its error is found with the rest clamped to that half's ends."""
    cut = len(readings) // 4
    middle = sorted(readings)[cut:len(readings) - cut]
    clamped = mean([middle[0]] * cut + middle + [middle[-1]] * cut)
    return Estimate(statistics.mean(middle), clamped.error * len(readings) / len(middle))


def average(estimates: Sequence[Estimate]) -> Estimate:
    return sum(estimates[1:], estimates[0]).times(1 / len(estimates))
