"""Draws the pictures in this folder. Run: python docs/images/draw.py    (needs ../shared)"""

import io
from pathlib import Path

from PIL import Image

import geovary as gv
from geovary.read import demo

HERE = Path(__file__).resolve().parent
COUNTIES = HERE.parents[2] / "shared" / "data" / "ncovr"
CREDIT = "Data: Messner, Anselin, Hawkins, Deane, Tolnay and Baller (2000), National Consortium on Violence Research."


def save(figure, name):
    figure.supxlabel(f"{figure.get_supxlabel()}\n{CREDIT}", x=0.008, ha="left", fontsize=7, color="#5f6b76")
    image = io.BytesIO()
    figure.savefig(image, dpi=140)
    Image.open(image).convert("RGB").quantize(
        256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE
    ).save(HERE / name, optimize=True)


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
