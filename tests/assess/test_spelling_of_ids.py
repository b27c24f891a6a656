import geopandas
import numpy as np
import shapely
from support.truths import panel

import geovary as gv


def test_findings_name_areas_as_the_map_does_however_the_table_spells_their_ids():
    rng = np.random.default_rng(0)
    data = panel(rng, 5, 6, baseline=1)
    data["y"] += 3 * (data.area == 7) * data.period
    boxes = [shapely.box(i % 5, i // 5, i % 5 + 1, i // 5 + 1) for i in range(25)]
    shapes = geopandas.GeoDataFrame(
        {"area": range(25), "name": [f"N{i}" for i in range(25)]}, geometry=boxes, crs=3857
    )
    plain, padded = (
        gv.fit(
            "y ~ vary(x)", table, space=gv.Areas(shapes, id="area"), time="period", integrate=False
        ).findings()
        for table in (data, data.assign(area=data.area.map("{:03d}".format)))
    )
    assert padded == plain and any("highest in area 7 N7, period 5" in sentence for sentence in plain)
