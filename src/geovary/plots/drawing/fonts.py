"""The computer's own fonts, for the characters that Matplotlib's font lacks."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.text import Text

from geovary.errors import listing, warn

# Plain faces that Windows, macOS and Linux supply. They are only tried first: any font with the character serves.
_PREFERRED = ("Microsoft YaHei", "PingFang SC", "Hiragino Sans GB", "Noto Sans CJK SC", "Noto Sans CJK JP")


def cover_text(texts: Iterable[Text]) -> None:
    """Adds to each text's fonts those of this computer that have the characters which its own lack."""
    undrawn: set[str] = set()
    for text in texts:
        if text.get_text().isascii():
            continue
        own = font_manager.findfont(text.get_fontproperties())
        lacking = sorted({c for c in text.get_text() if c.isprintable() and not _has(own, c)})
        families = [_family_with(character) for character in lacking]
        undrawn.update(c for c, family in zip(lacking, families, strict=True) if family is None)
        if found := dict.fromkeys(filter(None, families)):
            text.set_fontfamily([*text.get_fontfamily(), *found])
            text.set_fontweight("normal")  # many such fonts have no bold
    if undrawn:
        warn(
            f"No font on this computer has the characters {listing(sorted(undrawn))}, so the figure shows boxes "
            "for them. Install a font that has them, and start geovary again. For Chinese, Japanese and Korean on "
            "Debian or Ubuntu, that is the package fonts-noto-cjk.",
            stacklevel=2,
        )


def _has(font: str, character: str) -> bool:
    return bool(font_manager.get_font(font).get_char_index(ord(character)))


@cache
def _family_with(character: str) -> str | None:
    return next((family for family, file in _installed().items() if _has(file, character)), None)


@cache
def _installed() -> dict[str, str]:
    """A file of each family on this computer, in the order in which to try them."""
    manager = font_manager.fontManager
    files = set(font_manager.findSystemFonts())
    # Matplotlib lists the fonts once and for all, so it misses any that were installed since.
    for file in sorted(files - {font.fname for font in manager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):  # such as a font of bitmaps, which it cannot draw
            manager.addfont(file)

    def rank(font: font_manager.FontEntry) -> tuple[int, bool, str, str]:
        place = (*_PREFERRED, font.name).index(font.name)
        return place, "Sans" not in font.name, font.name, font.fname

    families: dict[str, str] = {}
    for font in sorted(manager.ttflist, key=rank):
        # The Last Resort font claims every character, and draws a box for each.
        if font.fname in files and "lastresort" not in font.name.lower().replace(" ", ""):
            families.setdefault(font.name, font.fname)
    return families
