"""Lays out the chart of GPU memory against price. Both axes are logarithmic: each spans a hundredfold."""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct

from auditor.output.layout import devices
from auditor.output.report.view import PricePoint

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 12, 26, 44
_LETTER_WIDTH, _LINE_HEIGHT, _GAP = 7.2, 13, 8
_MOST_TICKS = 10

Box = tuple[float, float, float, float]


class Dot(Struct, frozen=True):
    x: float
    y: float
    point: PricePoint
    label: str
    """Empty if there is no room for it."""
    label_x: float
    label_y: float


class Chart(Struct, frozen=True):
    """Everything in pixels from the top left."""

    width: int
    height: int
    plot: Box
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    dots: list[Dot]


class _Axis:
    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        self._low, self._high = math.log(min(values) / 1.5), math.log(max(values) * 1.5)
        self._start, self._end = start, end

    def at(self, value: float) -> float:
        share = (math.log(value) - self._low) / (self._high - self._low)
        return round(self._start + share * (self._end - self._start), 1)

    def ticks(self, round_values: Iterable[float]) -> list[tuple[float, str]]:
        inside = [value for value in round_values if self._low <= math.log(value) <= self._high]
        return [(self.at(value), f"{value:g}") for value in inside[:: len(inside) // _MOST_TICKS + 1]]


def lay_out(points: Sequence[PricePoint], width: int, height: int) -> Chart:
    """The chart at one size."""
    plot = (_LEFT, _TOP, width - _RIGHT, height - _BOTTOM)
    across = _Axis([point.memory_mib / 1024 for point in points], plot[0], plot[2])
    up = _Axis([point.price for point in points], plot[3], plot[1])
    places = [(across.at(point.memory_mib / 1024), up.at(point.price)) for point in points]
    taken: list[Box] = [(x - 5, y - 5, x + 5, y + 5) for x, y in places]
    dots = []
    for point, (x, y) in zip(points, places, strict=True):
        whole = not point.row.gpu_fraction or point.row.gpu_fraction >= 1
        label = point.row.gpu_name or point.row.family if whole else devices(point.row).replace(" x ", " ")
        box = _free_box(x, y, len(label) * _LETTER_WIDTH, plot, taken)
        if box:
            taken.append(box)
        dots.append(Dot(x, y, point, label, box[0], box[3] - 2) if box else Dot(x, y, point, "", x, y))
    x_ticks = across.ticks(2.0**power for power in range(-2, 14))
    y_ticks = up.ticks(digit * 10.0**power for power in range(-3, 6) for digit in (1, 2, 5))
    return Chart(width, height, plot, x_ticks, y_ticks, dots)


def _free_box(x: float, y: float, width: float, plot: Box, taken: Sequence[Box]) -> Box | None:
    """The first place beside the dot that is inside the plot and covers nothing."""
    middle, right, left = y - _LINE_HEIGHT / 2, x + _GAP, x - _GAP - width
    above, below = y - 6 - _LINE_HEIGHT, y + 6
    corners = [(right, middle), (left, middle), (x - width / 2, above), (x - width / 2, below)]
    corners += [(across, down) for down in (above, below) for across in (x, x - width)]
    for across, down in corners:
        box = (round(across, 1), round(down, 1), across + width, round(down + _LINE_HEIGHT, 1))
        inside = plot[0] <= box[0] and box[2] <= plot[2] and box[3] <= plot[3]
        if inside and not any(box[0] < b[2] and b[0] < box[2] and box[1] < b[3] and b[1] < box[3] for b in taken):
            return box
    return None
