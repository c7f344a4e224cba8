"""How every benchmark prints its figures: beside a peer from the same run, and a target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Optional


@dataclass(frozen=True)
class Figure:
    """With a peer, a target bounds value / peer; without one, the value itself."""

    name: str
    value: float
    unit: str = ""  # "%" shows a fraction as a percentage.
    peer: Optional[float] = None
    peer_name: str = ""
    at_least: Optional[float] = None
    at_most: Optional[float] = None
    error: Optional[float] = None  # The value's standard error.


def quantity(value: float, unit: str) -> str:
    if unit == "%":
        return f"{value:.2%}"
    return (f"{value:,.0f} {unit}" if abs(value) >= 1000 else f"{value:.3g} {unit}").rstrip()


def cells(figure: Figure) -> list[str]:
    judged, unit, peer, ratio = figure.value, figure.unit, "", ""
    measured = quantity(figure.value, figure.unit)
    if figure.error is not None:
        measured += f" ± {quantity(figure.error, figure.unit)}"
    if figure.peer is not None:
        peer = f"{quantity(figure.peer, figure.unit)} {figure.peer_name}".rstrip()
        if figure.peer <= 0:
            return [figure.name, measured, peer, "none: the peer lost", ""]
        judged, unit = figure.value / figure.peer, "x"
        ratio = quantity(judged, unit)

    bounds, met = [], True
    if figure.at_least is not None:
        bounds.append(f">= {quantity(figure.at_least, unit)}")
        met &= judged >= figure.at_least
    if figure.at_most is not None:
        bounds.append(f"<= {quantity(figure.at_most, unit)}")
        met &= judged <= figure.at_most
    target = f"{', '.join(bounds)}: {'met' if met else 'MISSED'}" if bounds else ""
    return [figure.name, measured, peer, ratio, target]


def show_rows(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A Markdown table, aligned so that it also reads well as it is."""
    widths = [max(len(cell) for cell in column) for column in zip(header, *rows)]
    print(f"\n### {title}\n")
    for row in [header, ["-" * width for width in widths], *rows]:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths)), "|")
    print(flush=True)


def show(title: str, figures: Sequence[Figure]) -> None:
    show_rows(title, ["Figure", "Measured", "Peer", "Ratio", "Target"],
              [cells(figure) for figure in figures])
