"""A slope's map or curve among those of its placebos."""

import numpy as np

from geovary.assess.text.amounts import per_words
from geovary.assess.text.captions import link_unit
from geovary.assess.variation.placebo_fits import Placebos, latest_placebos, run_placebos, slope_tests
from geovary.assess.variation.verdicts import varies
from geovary.domains.key_columns import text_of
from geovary.plots.cartography.map_data import Maps, Panel
from geovary.plots.cartography.palette import MUTED, RED
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_views import evenly
from geovary.plots.drawing.map_pages import draw_maps
from geovary.plots.drawing.page import Page, add_legend, style_chart
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.translation import sentences, tr

_MOST_MAPS = 12


def placebo_figure(fit: FittedModel, name: str, part: Part = None) -> Page:
    piece = next(iter(slope_tests(fit, name, part)))
    kept = [run for run in latest_placebos(fit) if (run.part, run.name) == (piece.predictor, piece.name)]
    run = kept[0] if kept else run_placebos(fit, name, _MOST_MAPS - 1, 0, 0.95, part)
    title = tr("The slope of {name} among placebos", name=run.name)
    unit = tr("{unit} {per}", unit=link_unit(fit, run.part), per=per_words(1))
    explanation = tr(
        "Departures from the global slope, for {name} and for covariates that are as smooth and persistent but "
        "have nothing to do with {response}. Any pattern in a placebo is false, so trust the real one only as far "
        "as it stands out.",
        name=run.name,
        response=fit.design.response,
    )
    caption = sentences(explanation, run.sentence, _verdict(fit, run))
    if list(run.places.columns) == [fit.design.time]:
        return _curves(run, title, caption, unit)
    maps = [basemap(fit).painted(run.places, values) for values in run.maps[:_MOST_MAPS]]
    evidence = run.table[run.table.over != "time"].groupby("placebo").evidence.max()
    names = [run.name, *(tr("Placebo {k}", k=k) for k in range(1, len(maps)))]
    panels = [
        Panel(
            tr("{name}: evidence {evidence:.0f}", name=names[k], evidence=evidence[k]),
            values,
            "coefficient",
            unit,
            like=np.concatenate(maps),
        )
        for k, values in enumerate(maps)
    ]
    return draw_maps(Maps(basemap(fit).tiling.layout, title, caption, [panels], series=True))


def _verdict(fit: FittedModel, run: Placebos) -> str:
    """The explanation from `varies`. Unlike the placebo test, it tells a varying slope from a curved effect."""
    table = varies(fit)
    ours = table.coefficient == run.name
    if "part" in table:
        ours &= table.part == fit.design.family.parts[run.part]
    return sentences(*table.explanation[ours])


def _curves(run: Placebos, title: str, caption: str, unit: str) -> Page:
    page, labels = Page.of(title, caption, 3.2), text_of(run.places.iloc[:, 0])
    axes = page.add_subplot()
    others = axes.plot(np.transpose(run.maps[1:]), color=MUTED, linewidth=0.6, alpha=0.6)
    [real] = axes.plot(run.maps[0], color=RED, linewidth=1.6)
    ticks = evenly(len(labels), 8)
    axes.set_xticks(ticks, [labels[k] for k in ticks])
    style_chart(axes, str(run.places.columns[0]), unit)
    add_legend(axes, {run.name: real, tr("placebos"): others[0]})
    return page.finished()
