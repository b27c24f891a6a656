"""Reading a million rows and joining them to a map, against pandas.read_csv alone."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import geovary as gv

AREAS, PERIODS = 100_000, 10


def seconds(work):
    """The least processor time of three runs, over all threads."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main():
    rng = np.random.default_rng(0)
    ids = np.char.zfill(np.arange(AREAS).astype(str), 6)
    areas = gv.Areas.from_edges(pd.DataFrame({"from": ids[:-1], "to": ids[1:]}), id="id")
    n = AREAS * PERIODS
    table = pd.DataFrame({"id": np.repeat(ids, PERIODS), "year": np.tile(2000 + np.arange(PERIODS), AREAS)})
    table = table.assign(cases=rng.poisson(9, n), x=rng.normal(size=n), z=rng.normal(size=n).round(3))
    table.loc[rng.random(n) < 0.01, "z"] = np.nan
    forms = {"plain": {}, "NA for missing": {"na_rep": "NA"}, "decimal commas": {"sep": ";", "decimal": ","}}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, form in forms.items():
            table.sample(frac=1, random_state=0).to_csv(path, index=False, **form)
            options = {key: value for key, value in form.items() if key != "na_rep"}
            theirs = seconds(lambda options=options: pd.read_csv(path, **options))
            ours = seconds(lambda: areas.locate(gv.read_table(path, text=["id"])["id"]))
            print(f"{name}: {ours:.2f} s against {theirs:.2f} s, {ours / theirs:.1f} times")


if __name__ == "__main__":
    main()
