import io

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure

from geovary.plots.drawing import fonts

# A missing glyph is a warning.
pytestmark = pytest.mark.filterwarnings("error")


def write_font(path, characters):
    """A font named after its file, in which each of these characters is a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((1000, 0))
    pen.closePath()
    builder, names = FontBuilder(1000), [".notdef", "triangle"]
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "triangle"))
    builder.setupGlyf(dict.fromkeys(names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular", "psName": "Triangles"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


@pytest.fixture
def system(tmp_path, monkeypatch):
    """The computer's folder of fonts, of which Matplotlib's list knows nothing."""
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(file) for file in tmp_path.iterdir()])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    caches = fonts._installed, fonts._family_with
    for cache in caches:
        cache.cache_clear()
    yield tmp_path
    for cache in caches:
        cache.cache_clear()


def test_each_script_gets_an_installed_font_that_has_it(system):
    write_font(system / "Han.ttf", "北京")
    write_font(system / "Thai.ttf", "นา")
    write_font(system / "Last Resort.ttf", "北京นา")
    (system / "Broken.ttf").write_text("no font")
    figure = Figure()
    mixed, european = figure.suptitle("北京 and นา", weight="bold"), figure.supxlabel("Évora, Αθήνα")
    fonts.cover_text([mixed, european])
    assert mixed.get_fontfamily() == ["sans-serif", "Thai", "Han"]
    assert european.get_fontfamily() == ["sans-serif"]
    figure.savefig(io.BytesIO(), format="png")


def test_characters_that_no_font_has_are_named(system):
    write_font(system / "Han.ttf", "北京")
    with pytest.warns(UserWarning, match="No font on this computer has the characters '서', so"):
        fonts.cover_text([Figure().suptitle("北京 서")])
