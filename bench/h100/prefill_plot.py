"""The prefill suite as a picture: each contender's TFLOP/s, in a panel for each head size."""

from collections.abc import Sequence
from math import nan
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .plot import COLORS
from .results import CUDNN, FA3, OURS, Results, Row


def _draw_size(axes: Axes, rows: Sequence[Row], sides: dict[str, tuple[str, ...]]) -> None:
    width = 0.84 / len(sides)
    for index, (side, names) in enumerate(sides.items()):
        places = [column - 0.42 + (index + 0.5) * width for column in range(len(rows))]
        rates = [row.teraflops(names) or nan for row in rows]
        bars = axes.bar(places, rates, width, label=side, color=COLORS[side])
        axes.bar_label(bars, fmt="%.0f", fontsize=6.5)
    axes.set_xticks(range(len(rows)), ["\n".join(row.case.name.split()[-2:]) for row in rows])
    case = rows[0].case
    size = "/".join(map(str, dict.fromkeys((case.key_dim, case.value_dim))))
    axes.set_title(f"{case.kernel.heads} heads of {size}", fontsize=10)
    axes.tick_params(labelsize=8)
    axes.margins(y=0.08)
    axes.spines[["top", "right"]].set_visible(False)


def write_prefill_plot(results: Results, path: Path) -> None:
    """Writes nothing for a run without a timed prefill row."""
    rows = [row for row in results.rows if row.case.suite == "prefill"]
    everyone = {OURS: results.variants, FA3: (FA3,), CUDNN: (CUDNN,)}
    sides = {side: names for side, names in everyone.items() if any(row.best_time(names) for row in rows)}
    if not sides:
        return
    sizes = list(dict.fromkeys(row.case.key_dim for row in rows))
    lines, columns = -(-len(sizes) // 2), min(len(sizes), 2)
    figure = Figure(figsize=(11, 0.8 + 2.7 * lines), layout="constrained")
    figure.suptitle(f"bf16 prefill on {results.machine}", fontsize=10)
    figure.supylabel("TFLOP/s; higher is better", fontsize=10)
    for index, size in enumerate(sizes, start=1):
        axes = figure.add_subplot(lines, columns, index, sharey=figure.axes[0] if figure.axes else None)
        _draw_size(axes, [row for row in rows if row.case.key_dim == size], sides)
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=len(sides), frameon=False)
    figure.savefig(path, dpi=100)
