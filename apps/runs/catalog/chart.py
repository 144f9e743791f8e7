"""The geometry of the checkpoint chart, in the units of its view box."""

import math
from dataclasses import dataclass
from os.path import commonprefix

from apps.runs.catalog.checkpoints import Point, Progress

WIDTH, PLOT_HEIGHT = 1100, 280
MAX_LABELS = 40
# Characters that fit side by side below the plot.
LABEL_ROOM = 150
# Colours and shapes repeat at different lengths, so that thirty series all differ.
COLOURS, SHAPES = 6, 5


@dataclass(frozen=True)
class Marker:
    x: float
    y: float
    point: Point
    is_on_line: bool


@dataclass(frozen=True)
class Line:
    label: str
    colour: int
    shape: int
    markers: list[Marker]


@dataclass(frozen=True)
class Chart:
    lines: list[Line]
    # (x, checkpoint) and (y, value).
    labels: list[tuple[float, str]]
    ticks: list[tuple[float, float]]

    @property
    def is_slanted(self) -> bool:
        return len(self.labels) * max(len(label) + 2 for _, label in self.labels) > LABEL_ROOM


def chart_of(progress: Progress) -> Chart:
    """A line joins each checkpoint's newest run. The axis spans the values, not the scale."""
    values = [point.value for series in progress.series for at in series.points for point in at]
    scale = progress.job.scale
    # An imported scale may be declared far wider than its scores ever are.
    size = min(scale.high - scale.low, 10 * max(map(abs, values)) or math.inf)
    ticks = _ticks(min(values), max(values), smallest_span=size / 50)
    step = WIDTH / len(progress.checkpoints)

    def y(value: float) -> float:
        return PLOT_HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0])

    lines = [
        Line(
            series.label,
            number % COLOURS,
            number % SHAPES,
            [
                Marker((place + 0.5) * step, y(point.value), point, is_on_line=not age)
                for place, points in enumerate(series.points)
                for age, point in enumerate(points)
            ],
        )
        for number, series in enumerate(progress.series)
    ]
    names = _shortened(progress.checkpoints)
    labels = [((place + 0.5) * step, name) for place, name in enumerate(names)]
    every = math.ceil(len(labels) / MAX_LABELS)
    return Chart(lines, labels[::every], [(y(tick), tick) for tick in ticks])


def _ticks(low: float, high: float, *, smallest_span: float) -> list[float]:
    """Round numbers around the values. `smallest_span` keeps a trifle from looking like a leap."""
    span = max(high - low, smallest_span)
    unit = 10 ** math.floor(math.log10(span / 8))
    step = next(size * unit for size in (1, 2, 5, 10) if size * unit >= span / 8)
    first, last = math.floor(low / step), math.ceil(high / step)
    first = min(first, last - math.ceil(span / step))
    if first < 0 <= low:
        first, last = 0, last - first
    return [number * step for number in range(first, last + 1)]


def _shortened(names: list[str]) -> list[str]:
    """Long names lose their shared beginning, up to its last separator, and then their head."""
    if len(names) > 1 and max(map(len, names)) > 16:
        shared = commonprefix([name[:-1] for name in names])  # noqa: RUF071
        cut = max(shared.rfind(separator) for separator in "-_/ ") + 1
        names = [f"…{name[cut:]}" if cut else name for name in names]
    return [name if len(name) <= 24 else f"…{name[-23:]}" for name in names]
