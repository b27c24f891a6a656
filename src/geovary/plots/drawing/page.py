"""What every figure shares: its heading, its caption and its type."""

import io
import unicodedata
from collections.abc import Sequence
from typing import Any, Self

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from geovary.plots.cartography.palette import FAINT, INK, MUTED
from geovary.plots.drawing.fonts import cover_text
from geovary.translation import plain

WIDTH = 7.2  # inches: two columns of a journal
SMALL, NORMAL, LARGE = 7.0, 8.0, 10.5  # points

# The mean width of a letter, as a share of the type size, with a little to spare.
_LETTER = 0.57


class Page(Figure):
    """A figure with a title above it and its `caption` below. Pyplot does not know of it, so nothing needs closing."""

    caption = ""
    _heading = ""
    _borrowed: tuple[Axes, ...] = ()
    _others: frozenset[Axes] = frozenset()

    @classmethod
    def of(cls, title: str, caption: str, height: float, width: float = WIDTH) -> Self:
        """An empty page. `height` and `width` are in inches, and the title and caption add to the height."""
        heading, lines = wrapped(title, width, 1.15 * LARGE), wrapped(caption, width, SMALL)
        text = 1.3 * LARGE * (heading.count("\n") + 1) + 1.35 * SMALL * (lines.count("\n") + 1)
        page = cls(
            figsize=(width, height + text / 72 + 0.25), dpi=150, layout="constrained", facecolor="white"
        )
        page.get_layout_engine().set(w_pad=0.06, h_pad=0.06, wspace=0.05, hspace=0.05)  # type: ignore[union-attr, call-arg]
        page.caption = plain(caption)
        left: dict[str, Any] = {"x": 0.06 / width, "ha": "left"}
        page.suptitle(heading, **left, fontsize=LARGE, fontweight="bold", color=INK)
        page.supxlabel(lines, **left, fontsize=SMALL, color=MUTED, linespacing=1.35)
        return page

    @classmethod
    def around(cls, axes: Sequence[Axes], caption: str, title: str = "") -> Self:
        """A stand-in for the page of a figure that is drawn in the user's own axes."""
        page = cls()
        page.caption, page._borrowed, page._heading = plain(caption), tuple(axes), title
        page._others = frozenset(axes[0].figure.axes) - set(axes)
        return page

    def finished(self) -> Self:
        """Stops a $ in a name from being read as mathematics, and finds fonts for other scripts.

        Returns the page or, if it only stands in, the user's figure with the caption.
        """
        if self._heading:
            set_title(self._borrowed[0], self._heading, most=200)
        figure: Any = self._borrowed[0].figure.figure if self._borrowed else self
        drawn = [axes for axes in figure.axes if axes not in self._others] if self._borrowed else [self]
        texts = [text for artist in drawn for text in artist.findobj(Text)]
        for text in texts:
            text.set_parse_math(False)
            text.set_usetex(False)
        cover_text(texts)
        figure.caption = self.caption
        return figure

    def without_caption(self) -> Self:
        """Removes the title and caption from the figure, for a journal that sets them itself."""
        self.suptitle("")
        self.supxlabel("")
        return self

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def style_chart(axes: Axes, xlabel: str = "", ylabel: str = "", title: str = "") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set(color=MUTED, linewidth=0.6)
    axes.tick_params(labelsize=SMALL, colors=MUTED, labelcolor=INK, width=0.6, length=3)
    for axis, label, inches in ((axes.xaxis, xlabel, 3.2), (axes.yaxis, ylabel, 2.1)):
        axis.set_label_text(wrapped(shortened(label, 80), inches, NORMAL), fontsize=NORMAL, color=INK)
        axis.get_offset_text().set_fontsize(SMALL)
    set_title(axes, title)


def set_title(axes: Axes, title: str, most: int = 48) -> None:
    axes.set_title(shortened(title, most), loc="left", fontsize=NORMAL, color=INK, pad=4, y=1)


def add_legend(axes: Axes, entries: dict[str, Any], **options: Any) -> None:
    axes.legend(entries.values(), entries, fontsize=SMALL, framealpha=0.85, edgecolor=FAINT, **options)


def shortened(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def wrapped(text: str, inches: float, size: float) -> str:
    """The text, broken into lines. Unlike textwrap, it counts a Chinese character as two letters."""
    room, lines, used = (inches - 0.15) * 72 / (_LETTER * size), [""], 0
    for word in text.split():
        # Chinese has no spaces, and may break after any character.
        step = 4 if any(map(_is_wide, word)) else 25
        for piece in (word[start : start + step] for start in range(0, len(word), step)):
            width = sum(1 + _is_wide(letter) for letter in piece)
            if used and used + width > room:
                lines.append("")
                used = 0
            lines[-1] += piece
            used += width
        lines[-1] += " "
        used += 1
    return "\n".join(line.rstrip() for line in lines)


def _is_wide(letter: str) -> bool:
    return unicodedata.east_asian_width(letter) in "WF"
