"""What every figure shares: its heading, its caption and its type."""

import io
import unicodedata
from typing import Any, Self

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from geovary.plots.cartography.palette import FAINT, INK, MUTED
from geovary.plots.drawing.fonts import cover_text

WIDTH = 7.2  # inches: two columns of a journal
SMALL, NORMAL, LARGE = 7.0, 8.0, 10.5  # points

# The mean width of a letter, as a share of the type size, with a little to spare.
_LETTER = 0.54


class Page(Figure):
    """A figure with a title above it and its `caption` below. Pyplot does not know of it, so nothing needs closing."""

    caption = ""

    @classmethod
    def of(cls, title: str, caption: str, height: float, width: float = WIDTH) -> Self:
        """An empty page. `height` and `width` are in inches, and the title and caption add to the height."""
        heading, lines = wrapped(title, width, 1.15 * LARGE), wrapped(caption, width, SMALL)
        text = 1.3 * LARGE * (heading.count("\n") + 1) + 1.35 * SMALL * (lines.count("\n") + 1)
        page = cls(
            figsize=(width, height + text / 72 + 0.25), dpi=150, layout="constrained", facecolor="white"
        )
        page.get_layout_engine().set(w_pad=0.06, h_pad=0.06, wspace=0.05, hspace=0.05)  # type: ignore[union-attr, call-arg]
        page.caption = caption
        left: dict[str, Any] = {"x": 0.06 / width, "ha": "left"}
        page.suptitle(heading, **left, fontsize=LARGE, fontweight="bold", color=INK)
        page.supxlabel(lines, **left, fontsize=SMALL, color=MUTED, linespacing=1.35)
        return page

    def finished(self) -> Self:
        """Stops a $ in a name from being read as mathematics, and finds fonts for other scripts."""
        texts = self.findobj(Text)
        for text in texts:
            text.set_parse_math(False)
            text.set_usetex(False)
        cover_text(texts)
        return self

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


def set_title(axes: Axes, title: str) -> None:
    axes.set_title(shortened(title, 48), loc="left", fontsize=NORMAL, color=INK, pad=4, y=1)


def add_legend(axes: Axes, entries: dict[str, Any], **options: Any) -> None:
    axes.legend(entries.values(), entries, fontsize=SMALL, framealpha=0.85, edgecolor=FAINT, **options)


def shortened(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def wrapped(text: str, inches: float, size: float) -> str:
    """The text, broken into lines. Unlike textwrap, it counts a Chinese character as two letters."""
    room, lines, used = (inches - 0.15) * 72 / (_LETTER * size), [""], 0
    for word in text.split():
        for piece in (word[start : start + 25] for start in range(0, len(word), 25)):
            width = sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in piece)
            if used and used + width > room:
                lines.append("")
                used = 0
            lines[-1] += piece
            used += width
        lines[-1] += " "
        used += 1
    return "\n".join(line.rstrip() for line in lines)
