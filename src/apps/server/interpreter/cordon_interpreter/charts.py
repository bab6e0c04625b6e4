"""A matplotlib figure as the data of E2B's `chart`: lines, points, bars, pies and box plots."""

from __future__ import annotations

import re
from typing import Any

from matplotlib import dates
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.patches import Wedge

Chart = dict[str, Any]

MAX_POINTS = 100_000
UNIT = re.compile(r"[(\[]([^()\[\]]+)[)\]]\s*$")


def _label(artist: Any, fallback: str) -> str:
    """matplotlib's own names start with an underscore."""
    label = str(artist.get_label() or "_")
    return fallback if label.startswith("_") else label


def _scale(axis: Any) -> str:
    converter = axis.get_converter() if hasattr(axis, "get_converter") else axis.converter
    name = type(converter).__name__
    if "Date" in name or "Period" in name:
        return "datetime"
    return "categorical" if "Category" in name else str(axis.get_scale())


def _values(axis: Any, numbers: Any) -> list[Any]:
    """Positions on an axis, as the dates or numbers that they stand for."""
    if _scale(axis) != "datetime":
        return [float(number) for number in numbers]
    if frequency := getattr(axis, "freq", None) or getattr(axis.axes, "freq", None):  # pandas counts in periods
        from pandas import Period

        return [Period(ordinal=int(number), freq=frequency).start_time.isoformat() for number in numbers]
    return [dates.num2date(number).isoformat() if number == number else None for number in numbers]


def _name_at(axis: Any, position: float) -> str:
    """The tick's label, where ticks are names. Otherwise the position itself."""
    if _scale(axis) == "categorical" or type(axis.get_major_locator()).__name__ == "FixedLocator":
        ticks = list(zip(axis.get_ticklocs(), axis.get_ticklabels()))
        if ticks:
            return str(min(ticks, key=lambda tick: abs(tick[0] - position))[1].get_text())
    return str(_values(axis, [position])[0]) if _scale(axis) == "datetime" else f"{position:.12g}"


def _axis_titles(x_axis: Any, y_axis: Any) -> Chart:
    titles: Chart = {}
    for name, axis in ("x", x_axis), ("y", y_axis):
        title = axis.get_label_text()
        unit = UNIT.search(title)
        titles.update({f"{name}_label": title or None, f"{name}_unit": unit and unit[1]})
    return titles


def _points(axes: Any, kind: str, series: list[tuple[Any, Any]]) -> Chart | None:
    if not series or sum(len(points) for _, points in series) > MAX_POINTS:
        return None
    chart = {"type": kind, **_axis_titles(axes.xaxis, axes.yaxis), "elements": []}
    for name, axis in ("x", axes.xaxis), ("y", axes.yaxis):
        chart[f"{name}_scale"] = _scale(axis)
        chart[f"{name}_ticks"] = _values(axis, axis.get_ticklocs())
        chart[f"{name}_tick_labels"] = [label.get_text() for label in axis.get_ticklabels()]
    for number, (artist, points) in enumerate(series):
        pairs = zip(_values(axes.xaxis, points[:, 0]), _values(axes.yaxis, points[:, 1]))
        label = _label(artist, f"{'Line' if kind == 'line' else 'Group'} {number}")
        chart["elements"].append({"label": label, "points": list(pairs)})
    return chart


def _lines(axes: Any) -> Chart | None:
    """Rules across the whole plot, as axhline draws them, are not data."""
    lines = [line for line in axes.lines if line.get_transform() == axes.transData and len(line.get_xydata())]
    return _points(axes, "line", [(line, line.get_xydata()) for line in lines])


def _scatter(axes: Any) -> Chart | None:
    groups = [group for group in axes.collections if isinstance(group, PathCollection)]
    return _points(axes, "scatter", [(group, group.get_offsets()) for group in groups])


def _bars(axes: Any) -> Chart | None:
    """Clients take x to be the axis of the names, so horizontal bars have their axes swapped."""
    groups = [group for group in axes.containers if isinstance(group, BarContainer)]
    if not groups:
        return None
    is_horizontal = groups[0].orientation == "horizontal"
    names, values = (axes.yaxis, axes.xaxis) if is_horizontal else (axes.xaxis, axes.yaxis)
    elements = []
    for number, group in enumerate(groups):
        for bar in group:
            middle = bar.get_y() + bar.get_height() / 2 if is_horizontal else bar.get_x() + bar.get_width() / 2
            value = float(bar.get_width() if is_horizontal else bar.get_height())
            elements.append(
                {"label": _name_at(names, middle), "group": _label(group, f"Group {number}"), "value": value}
            )
    return {"type": "bar", **_axis_titles(names, values), "elements": elements}


def _pie(axes: Any) -> Chart | None:
    """Angles are rounded, since matplotlib works them out in single precision."""
    elements = [
        {"label": wedge.get_label(), "angle": round(float(abs(wedge.theta2 - wedge.theta1)), 4), "radius": wedge.r}
        for wedge in axes.patches
        if isinstance(wedge, Wedge)
    ]
    return {"type": "pie", "elements": elements} if elements else None


def _box_at(lines: list[Any], index: int, across: int) -> tuple[float, Chart] | None:
    """A box is drawn as two whiskers, perhaps two caps, the median, perhaps the mean, and the outliers."""
    low, high, *rest = (line.get_xydata() for line in lines[index : index + 7])
    if len(low) != 2 or len(high) != 2 or len({*low[:, across], *high[:, across]}) != 1:
        return None
    position, along = low[0, across], 1 - across
    crossbars, outliers = [], []
    for line, points in zip(lines[index + 2 :], rest):
        if len(points) and abs(points[:, across].mean() - position) > 1e-9 * max(1, abs(position)):
            break
        if line.get_linestyle() != "None" and len(points) == 2 and points[0, along] == points[1, along]:
            crossbars.append(points[0, along])
        elif line.get_linestyle() == "None" and line.get_marker() != "^":
            outliers = list(points[:, along])
    if not crossbars:
        return None
    return position, {
        "min": low[1, along],
        "first_quartile": low[0, along],
        "median": crossbars[2 if len(crossbars) >= 3 else 0],
        "third_quartile": high[0, along],
        "max": high[1, along],
        "outliers": outliers,
    }


def _boxes(axes: Any) -> Chart | None:
    lines = list(axes.lines)
    for across, (names, values) in enumerate([(axes.xaxis, axes.yaxis), (axes.yaxis, axes.xaxis)]):
        boxes: dict[float, Chart] = {}
        for position, box in filter(None, (_box_at(lines, index, across) for index in range(len(lines) - 2))):
            boxes.setdefault(position, {"label": _name_at(names, position), **box})
        if boxes:
            return {"type": "box_and_whisker", **_axis_titles(names, values), "elements": list(boxes.values())}
    return None


def _describe_axes(axes: Any) -> Chart:
    readers = () if axes.name != "rectilinear" else (_pie, _bars, _boxes, _scatter, _lines)
    chart = next(filter(None, (read(axes) for read in readers)), {"type": "unknown", "elements": []})
    return {**chart, "title": axes.get_title() or None}


def describe(figure: Any) -> Chart | None:
    charts = [_describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    if len(charts) <= 1:
        return charts[0] if charts else None
    title = figure._suptitle  # get_suptitle came with matplotlib 3.8
    return {"type": "superchart", "title": title and title.get_text(), "elements": charts}
