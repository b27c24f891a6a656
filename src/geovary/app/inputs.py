"""The first three screens: the files, how they meet, and the neighbours or mesh."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from shiny import reactive, render, ui

from geovary.app import choices, views
from geovary.errors import GeovaryError
from geovary.io.analysis import Analysis
from geovary.io.inspection import check_data
from geovary.read.maps import read_map
from geovary.read.reshape import find_stubs

_STACKED_TIME = "period"


def attempt(work: Callable[[], Any], draw: Callable[[Any], Any]) -> Any:
    """What `draw` makes of the result, or the reason that there is none."""
    try:
        return draw(work())
    except GeovaryError as error:
        return views.problem(str(error))


class Upload:
    """The last file that could be read. One that cannot be leaves it, and every choice, as they were."""

    def __init__(self, folder: Path, read: Callable[[Path], Any]) -> None:
        self._folder = folder
        self.offered = reactive.Value[Path | None](None)
        self.accepted = reactive.Value[Any](None)
        self.error = reactive.Value[str | None](None)

        @reactive.effect
        def _() -> None:
            if (path := self.offered()) is not None:
                try:
                    self.accepted.set(read(path))
                    self.error.set(None)
                except GeovaryError as error:
                    self.error.set(str(error))

    def receive(self, files: Iterable[Any]) -> None:
        """Under their own names, which a shapefile's parts and the messages depend on."""
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        paths = [folder / (PureWindowsPath(file["name"]).name.strip(". ") or "file") for file in files]
        for file, path in zip(files, paths, strict=True):
            shutil.move(file["datapath"], path)
        shapefiles = [path for path in paths if path.suffix.lower() == ".shp"]
        self.offered.set((shapefiles or paths)[0])

    def refusal(self, kept: str | None) -> Any:
        if (error := self.error()) is None:
            return None
        return views.problem(error + (f"\nStill using {Path(kept).name}." if kept else ""))


class Inputs:
    """Each of `panel`, `table` and `space` raises a GeovaryError that says what is still wanting."""

    def __init__(self, input: Any, folder: Path) -> None:
        self.input = input
        self._waiting: dict[str, list[str]] = {}
        self.table_file = Upload(folder, self._read_table)
        self.map_file = Upload(folder, self._read_map)
        self.panel = reactive.calc(lambda: self._stacking().read() if self._stack() else self._loaded()[1])
        self.table = reactive.calc(lambda: self._typing().read())
        self.space = reactive.calc(lambda: self.analysis().space(self.table()))

    def _read_table(self, path: Path) -> tuple[Analysis, Any]:
        input = self.input
        analysis = Analysis(
            str(path),
            sheet=input.sheet().strip() or None,
            decimal=input.decimal() or None,
            dayfirst={"day": True, "month": False}.get(input.dates()),
            encoding=input.encoding().strip() or None,
        )
        return analysis, analysis.read()

    def _read_map(self, path: Path) -> tuple[dict[str, Any], Any]:
        layer = self.input.layer().strip() or None
        return {"map": str(path), "layer": layer}, read_map(path, layer=layer)

    def _loaded(self) -> tuple[Analysis, Any]:
        if self.table_file.accepted() is None:
            raise GeovaryError("There is no table yet. Load one on the Data screen, or try the demo.")
        return self.table_file.accepted()

    def _stack(self) -> tuple[str, ...]:
        return tuple(self.input.stack() or ()) if self.input.kind() == "areas" else ()

    def time(self) -> str | None:
        return _STACKED_TIME if self._stack() else self.input.time() or None

    def _stacking(self) -> Analysis:
        analysis = self._loaded()[0]
        if self.input.kind() == "areas":
            analysis = replace(analysis, id=self.input.id() or None)
        if not self._stack():
            return analysis
        if analysis.id is None:
            raise GeovaryError("Choose the table's area id on the Check screen.")
        periods = tuple(filter(None, map(str.strip, self.input.periods().split(","))))
        return replace(analysis, stack=self._stack(), period=periods, time=_STACKED_TIME)

    def _typing(self) -> Analysis:
        input = self.input
        return replace(
            self._stacking(),
            category=tuple(input.category() or ()),
            number=tuple(input.number() or ()),
            time=self.time(),
            order=(self.time() and input.order().strip()) or None,
        )

    def analysis(self) -> Analysis:
        input = self.input
        analysis = replace(self._typing(), crs=input.crs().strip() or None, drop_missing=input.drop_missing())
        if input.kind() == "points":
            if not (input.x() and input.y()):
                raise GeovaryError("Choose the two coordinate columns on the Check screen.")
            return replace(analysis, coords=(input.x(), input.y()), cutoff=input.cutoff())
        if self.map_file.accepted() is None:
            raise GeovaryError(
                "There is no map yet. Load one on the Data screen, or say there that the rows are points."
            )
        if not (input.id() and input.map_id()):
            raise GeovaryError("Choose the area id in the table and in the map, on the Check screen.")
        rule = input.neighbours()
        return replace(
            analysis,
            **self.map_file.accepted()[0],
            map_id=None if input.map_id() == input.id() else input.map_id(),
            neighbours=None if rule == "queen" else rule,
            k=input.k() if rule == "knn" else None,
            distance=input.distance() if rule.endswith("distance") else None,
        )

    def _surviving(self, id: str, options: Collection[str]) -> list[str]:
        """The user's choices that are still on offer. The rest wait, in case this table was a mistake."""
        with reactive.isolate():
            value = self.input[id]() or ()
        wanted = dict.fromkeys([*self._waiting.get(id, ()), *([value] if isinstance(value, str) else value)])
        self._waiting[id] = [name for name in wanted if name not in options]
        return [name for name in wanted if name in options]

    def offer(self, id: str, names: Iterable[Any], guess: str = "", blank: str = "Choose...") -> None:
        options = {str(name): str(name) for name in names}
        chosen = [*self._surviving(id, options), guess][0]
        ui.update_select(id, choices={"": blank, **options}, selected=chosen)

    def offer_several(self, id: str, names: Iterable[Any], guess: Iterable[str] = ()) -> None:
        options = [str(name) for name in names]
        ui.update_selectize(id, choices=options, selected=self._surviving(id, options) or list(guess))

    def connect(self) -> None:
        self._connect_choices()
        self._connect_views()

    def _connect_choices(self) -> None:
        input = self.input

        @reactive.effect
        @reactive.event(input.table_file)
        def _() -> None:
            self.table_file.receive(input.table_file())

        @reactive.effect
        @reactive.event(input.map_file)
        def _() -> None:
            self.map_file.receive(input.map_file())

        @reactive.effect
        def _() -> None:
            if self.table_file.accepted() is None:
                return
            table = self._loaded()[1]
            id = ""
            if self.map_file.accepted() is not None:
                shapes = self.map_file.accepted()[1]
                id, key = choices.likely_ids(table, shapes)
                self.offer("map_id", shapes.columns.drop(shapes.geometry.name), key)
            self.offer("id", table.columns, id)
            for axis, guess in zip("xy", choices.likely_coordinates(table.columns), strict=True):
                self.offer(axis, table.columns, guess)
            try:
                stubs = list(find_stubs(table.columns))
            except GeovaryError:
                stubs = []
            self.offer_several("stack", stubs)

        @reactive.effect
        def _() -> None:
            try:
                panel = self.panel()
            except GeovaryError:
                return
            times = [_STACKED_TIME] if self._stack() else panel.columns
            self.offer("time", times, choices.named(times, choices.TIME_NAMES), "None: a single period")
            numeric = panel.select_dtypes("number").columns
            self.offer_several("category", numeric)
            self.offer_several("number", panel.columns.drop(numeric))

    def _connect_views(self) -> None:
        input = self.input

        @render.ui
        def table_view() -> Any:
            if self.table_file.accepted() is None:
                return ui.TagList(self.table_file.refusal(None), views.welcome())
            analysis, table = self._loaded()
            title = f"{Path(analysis.table).name}: {views.size(table)}"
            return ui.TagList(
                self.table_file.refusal(analysis.table), views.panel(title, views.preview(table))
            )

        @render.ui
        def map_view() -> Any:
            if self.map_file.accepted() is None:
                return self.map_file.refusal(None)
            options, shapes = self.map_file.accepted()
            system = "no coordinate system (CRS) stated" if shapes.crs is None else shapes.crs.name
            title = f"{Path(options['map']).name}: {len(shapes):,} areas, {system}"
            both = ui.div(views.outlines(shapes), views.preview(shapes), class_="beside")
            return ui.TagList(self.map_file.refusal(options["map"]), views.panel(title, both))

        @render.ui
        def check_view() -> Any:
            def verdicts(found: Any) -> Any:
                title = "The data are ready" if found.ok else "The data need mending before a fit"
                return views.panel(title, *views.checks(found.lines))

            def both(table: Any) -> Any:
                return ui.TagList(
                    attempt(lambda: check_data(table, self.space(), time=self.time()), verdicts),
                    views.panel(f"The table as it will be fitted: {views.size(table)}", views.preview(table)),
                )

            return attempt(self.table, both)

        @render.ui
        def space_view() -> Any:
            from geovary.plots.domains import mesh_figure, neighbour_figure

            def draw(space: Any) -> Any:
                words = space.describe()
                figure = (
                    neighbour_figure(space) if input.kind() == "areas" else mesh_figure(space, self.table())
                )
                return views.panel(
                    words[0].upper() + words[1:], views.picture(figure.without_caption(), words)
                )

            return attempt(self.space, draw)
