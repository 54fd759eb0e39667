"""The numbers at risk, in rows under a survival plot."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from estimand.report.plots import style
from estimand.report.plots.lettering import shortened
from estimand.report.plots.scene import Scene

_UNDER_THE_LABEL = 0.56  # inches


def draw_numbers_at_risk(ax: Axes, scenes: Sequence[Scene]) -> None:
    """At each tick. They are known only where every row is exact or right-censored."""
    samples = [scene.model.sample for scene in scenes]
    if not any(s.right.any() for s in samples) or any((s.left | s.interval).any() for s in samples):
        return
    low, high = ax.get_xlim()
    end = max(scene.data_range[1] for scene in scenes)
    if high < 1e5:  # as many ticks as have room, since few may fall within the data
        bins = 13 if high < 1e3 else 10 if high < 1e4 else 8
        ax.xaxis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]))
    ticks = [float(tick) for tick in ax.get_xticks() if low <= tick <= high]
    ticks = ticks[: sum(tick <= end for tick in ticks) + 1]
    look: dict[str, Any] = {
        "textcoords": "offset points", "va": "center", "fontsize": style.SMALL - 0.5,
        "annotation_clip": False,
    }  # fmt: skip
    names = [shortened(scene.name, 14) for scene in scenes] if len(scenes) > 1 else []
    for row, name in enumerate(["At risk", *names]):
        down = -72 * (_UNDER_THE_LABEL + style.AT_RISK_ROW * (row - bool(names)))
        colour = style.GROUP_COLOURS[row - 1] if row else style.INK
        ax.annotate(
            name, (0, 0), (-18, down), "axes fraction", ha="right", color=colour, gid="at-risk",
            **look,
        )  # fmt: skip
        for tick in ticks if row or not names else ():
            sample = samples[row - 1]
            count = sample.counts.sum(where=(sample.entry <= tick) & (sample.lower >= tick))
            ax.annotate(
                f"{count:,.0f}", (tick, 0), (0, down), ax.get_xaxis_transform(), ha="center",
                color=colour, **look,
            )  # fmt: skip
