"""The decode rows as a picture: each contender's time over the read time."""

from collections.abc import Sequence
from math import nan
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .report import group_rows
from .results import OURS, PEERS, READ, Results, Row

COLORS = dict(zip((OURS, *PEERS), ("C0", "C1", "C2", "C3", "C5", "C4"), strict=True))


def _draw_format(axes: Axes, rows: Sequence[Row], variants: tuple[str, ...]) -> None:
    series = {
        OURS: [row.best_time(variants) for row in rows],
        **{peer: [row.time(peer) for row in rows] for peer in PEERS},
    }
    series = {name: times for name, times in series.items() if any(times)}
    for index, (name, times) in enumerate(series.items()):
        width = 0.8 / len(series)
        places = [column - 0.4 + (index + 0.5) * width for column in range(len(rows))]
        heights = [(time or nan) / (row.time(READ) or nan) for time, row in zip(times, rows, strict=True)]
        bars = axes.bar(places, heights, width, label=name, color=COLORS[name])
        axes.bar_label(bars, fmt="%.2f", fontsize=7)
    axes.axhline(1, color="black", linewidth=0.8, linestyle="--", label="read only")
    axes.set_xticks(range(len(rows)), [row.case.name for row in rows])
    axes.set(title=f"{rows[0].case.kv_format} cache", ylabel="time / read time", xlim=(-0.5, len(rows) - 0.5))
    axes.margins(y=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=8)


def write_plot(results: Results, path: Path) -> None:
    """Writes nothing for a run without decode rows."""
    groups = [rows for rows in group_rows(results) if rows[0].case.suite == "decode"]
    if not groups:
        return
    figure = Figure(figsize=(10, 0.6 + 2.8 * len(groups)), layout="constrained")
    figure.suptitle(f"MLA decode on {results.machine}; lower is better", fontsize=10)
    figure.supxlabel("batch x tokens", fontsize=10)
    for index, rows in enumerate(groups, start=1):
        _draw_format(figure.add_subplot(len(groups), 1, index), rows, results.variants)
    figure.savefig(path, dpi=120)
