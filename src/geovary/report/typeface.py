"""The Chinese, Japanese and Korean characters of a page, as a font inside it."""

import base64
import io

from geovary.plots.fonts import SIMPLIFIED_CHINESE, east_asian, font_file


def embedded_font(page: str) -> str:
    """A CSS rule, or nothing for a page without such characters."""
    characters = east_asian([page])
    if not characters:
        return ""
    from fontTools import subset
    from fontTools.ttLib import TTFont

    options = subset.Options(layout_features=[], name_IDs=["*"])  # the names hold the font's licence
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "BASE", "VORG", "vhea", "vmtx"]
    cutter, file = subset.Subsetter(options), io.BytesIO()
    cutter.populate(text="".join(characters))
    with TTFont(
        font_file(), fontNumber=SIMPLIFIED_CHINESE, lazy=True, recalcBBoxes=False, recalcTimestamp=False
    ) as font:
        cutter.subset(font)
        font.flavor = "woff"
        font.save(file)
    source = f"url(data:font/woff;base64,{base64.b64encode(file.getvalue()).decode()})"
    return f'@font-face {{ font-family: "Report CJK"; src: {source}; }}'
