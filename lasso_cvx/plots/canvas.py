"""What the plots share: axes, colours, and names that stay text."""

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from lasso_cvx.errors import InputError

GOOD, BAD, FAINT, INK = "#0072b2", "#d55e00", "0.75", "0.25"  # the first two suit colour-blind readers
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a dollar sign in a name stays one
LONGEST = 24  # characters of a name


def axes(ax: Axes | None, height: float = 4.2) -> Axes:
    if ax is None:
        ax = plt.subplots(figsize=(6.8, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    require(ax, Axes, "a matplotlib Axes as ax")
    return ax


def require(value: Any, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"this plot cannot take a {type(value).__name__}. Pass {wanted}.")


def short(name: Any) -> str:
    """A name on one line. A long one loses its middle, since names in a family differ at their ends."""
    text = " ".join(str(name).split())
    return text if len(text) <= LONGEST else f"{text[: LONGEST // 2]}…{text[1 - LONGEST // 2 :]}"


def rows(ax: Axes | None, names: Iterable[Any]) -> Axes:
    """Axes with a named row at 0, 1, ..., from the top down."""
    labels = [short(name) for name in names]
    ax = axes(ax, min(max(1.2 + 0.28 * len(labels), 2.4), 30))
    ax.set_yticks(range(len(labels)), labels, **PLAIN)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    return ax


def legend(ax: Axes, columns: int = 4) -> None:
    """A row above the axes, where it hides no data."""
    options = {"frameon": False, "fontsize": "small", "borderaxespad": 0.2, "columnspacing": 1.2}
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, **options)
