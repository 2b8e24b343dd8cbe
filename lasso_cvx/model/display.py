"""Short summaries, as text and as HTML."""

from collections.abc import Sequence
from html import escape


class Summary:
    """Prints as a title over labelled lines. A subclass supplies `_summary`."""

    def _summary(self) -> tuple[str, Sequence[tuple[object, object]]]:
        raise NotImplementedError

    def __repr__(self) -> str:
        title, lines = self._summary()
        width = max((len(str(label)) for label, _ in lines), default=0)
        return "\n".join([title, *(f"  {label!s:<{width}}  {_text(value)}" for label, value in lines)])

    def _repr_html_(self) -> str:
        title, lines = self._summary()
        cell = 'style="text-align:left"'
        rows = "".join(
            f"<tr><th {cell}>{escape(str(label))}</th><td {cell}>{escape(_text(value))}</td></tr>"
            for label, value in lines
        )
        # The two classes stop MathJax from reading dollar signs in column names as formulas.
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(title)}</b><table>{rows}</table></div>'


def _text(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
