"""Draws the pictures in this folder. Run: python docs/images/draw.py    (needs ../shared)"""

import io
import re
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

from matplotlib.figure import Figure
from PIL import Image

import geovary as gv
from geovary.plots.drawing.page import Page
from geovary.read import demo

HERE = Path(__file__).resolve().parent
COUNTIES = HERE.parents[2] / "shared" / "data" / "ncovr"
CREDIT = "Data: Messner, Anselin, Hawkins, Deane, Tolnay and Baller (2000), National Consortium on Violence Research."


def save(figure, name, credit=CREDIT, dpi=140):
    if credit:
        figure.supxlabel(
            f"{figure.get_supxlabel()}\n{credit}", x=0.008, ha="left", fontsize=7, color="#5f6b76"
        )
    image = io.BytesIO()
    Figure.savefig(figure, image, dpi=dpi)
    Image.open(image).convert("RGB").quantize(
        256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE
    ).save(HERE / name, optimize=True)


def draw_page(page):
    """Runs a page of the manual. A picture that follows a block of code is the last figure that the block saved."""
    names, saved = {}, []
    pattern = r"^```python\n(.*?)^```\n(?:\n!\[[^\n]*\(images/([^\n]*)\))?"
    with mock.patch.object(Page, "savefig", lambda figure, path: saved.append(figure)):
        for code, picture in re.findall(pattern, page.read_text("utf-8"), re.MULTILINE | re.DOTALL):
            exec(code, names)
            if picture:
                save(saved[-1], picture, credit="", dpi=110)


with tempfile.TemporaryDirectory() as folder, chdir(folder):
    for name in "gallery.md", "tutorial-several-diseases.md", "tutorial-surveillance.md":
        draw_page(HERE.parent / name)

panel, counties = gv.demo_data()
fit = gv.fit(demo.FORMULA, panel, space=gv.Areas(counties, demo.ID), time=demo.TIME, family=demo.FAMILY)
save(fit.plot.slopes(), "demo-slopes.png")

names = {"HC3": "homicides", "RD": "deprivation", "UE": "unemployment", "PS": "urbanity"}
fit = gv.fit(
    "homicides ~ offset(log(PO)) + vary(deprivation + unemployment + urbanity)",
    gv.read_table(COUNTIES / "panel.csv").rename(columns=names),
    space=gv.Areas(COUNTIES / "counties.geojson", "FIPS"),
    time="Year",
    family="nbinom2",
)
save(fit.plot.map("urbanity"), "slopes.png")
