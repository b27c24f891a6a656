"""The Data screen: the files in use, and how each is read."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from geovary.api.analysis_spec import AnalysisSpec
from geovary.app.choices import Choices, Control, listed
from geovary.app.screens.memo import Memo
from geovary.app.storage.project import Project
from geovary.errors import GeovaryError
from geovary.read.formats.statistical import PROGRAMS
from geovary.read.formats.workbooks import sheet_names
from geovary.read.maps import layer_names, read_map
from geovary.read.tables import WORKBOOK_SUFFIXES
from geovary.translation import tr

_AS_SHOWN = {"": tr("As the file shows")}
_DECIMALS = {**_AS_SHOWN, ".": tr("Point: 1,234.5"), ",": tr("Comma: 1.234,5")}
_DATES = {**_AS_SHOWN, "day": tr("1 February"), "month": tr("2 January")}
_ENCODINGS = {
    **_AS_SHOWN,
    "utf-8": tr("Unicode (UTF-8)"),
    "gb18030": tr("Simplified Chinese (GBK)"),
    "big5": tr("Traditional Chinese (Big5)"),
    "cp932": tr("Japanese (Shift JIS)"),
    "cp949": tr("Korean"),
    "cp1252": tr("Western European (Windows)"),
    "cp850": tr("Western European (DOS)"),
    "cp1250": tr("Central European"),
    "cp1251": tr("Cyrillic"),
    "cp1253": tr("Greek"),
    "cp1254": tr("Turkish"),
    "cp1255": tr("Hebrew"),
    "cp1256": tr("Arabic"),
    "cp1257": tr("Baltic"),
    "cp1258": tr("Vietnamese"),
    "cp874": tr("Thai"),
}

_tables, _maps, _parts = Memo(6), Memo(3), Memo(8)


def table_of(analysis: AnalysisSpec) -> Any:
    return _tables(analysis, analysis.read)


class File(ABC):
    """One upload. Its reading options go by its name, so a corrected copy keeps them and another file does not."""

    def __init__(self, path: Path, choices: Choices) -> None:
        self.path, self.name, self._choices = path, path.name, choices
        self.encoding = choices.select(("encoding", self.name), _ENCODINGS)

    @abstractmethod
    def read(self) -> Any: ...

    @abstractmethod
    def _part_names(self) -> list[str]: ...

    @cached_property
    def part(self) -> Control:
        """The sheet or the layer. There are no options unless the file has several."""
        try:
            names = _parts(self.path, self._part_names)
        except GeovaryError:  # reading the file says why
            names = []
        return self._choices.select(("part", self.name), listed(names) if len(names) > 1 else {})


class TableFile(File):
    def __init__(self, path: Path, choices: Choices) -> None:
        super().__init__(path, choices)
        self.decimal = choices.select(("decimal", self.name), _DECIMALS)
        self.dates = choices.select(("dates", self.name), _DATES)
        self.is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
        # These may hold several tables too, whose names only the reader's message lists.
        self.is_bundle = path.suffix.lower() in (".zip", ".rda", ".rdata")
        if self.is_bundle:
            self.part = choices.text(("part", self.name))

    def _part_names(self) -> list[str]:
        return sheet_names(self.path) if self.is_workbook else []

    @property
    def codes(self) -> dict[str, Control]:
        """A tick for each column of a Stata, SPSS or R file whose numbers have labels."""
        if self.path.suffix.lower() not in PROGRAMS:
            return {}
        labelled = table_of(self._with_labels).select_dtypes("category").columns
        return {name: self._choices.tick(("codes", self.name, name)) for name in labelled}

    @property
    def analysis(self) -> AnalysisSpec:
        return replace(
            self._with_labels, codes=tuple(name for name, tick in self.codes.items() if tick.ticked)
        )

    @property
    def _with_labels(self) -> AnalysisSpec:
        return AnalysisSpec(
            str(self.path),
            sheet=self.part.value or None,
            decimal=self.decimal.value or None,
            dayfirst={"day": True, "month": False}.get(self.dates.value),
            encoding=self.encoding.value or None,
        )

    def read(self) -> Any:
        return table_of(self.analysis)


class MapFile(File):
    def _part_names(self) -> list[str]:
        return layer_names(self.path)

    @property
    def options(self) -> dict[str, Any]:
        """The options for reading this file, named as the fields of an `AnalysisSpec`."""
        layer, encoding = self.part.value or None, self.encoding.value or None
        return {"map": str(self.path), "layer": layer, "map_encoding": encoding}

    def read(self) -> Any:
        path, layer, encoding = key = tuple(self.options.values())
        return _maps(key, lambda: read_map(path, layer=layer, encoding=encoding))


class Upload:
    """latest: the file that was loaded last. used: the same, or the one before it if it cannot be read.

    refusal: why it cannot be.
    """

    def __init__(self, project: Project, slot: str) -> None:
        kind, choices = MapFile if slot == "map" else TableFile, Choices(project.state.choices)
        files = [kind(project.files / file, choices) for file in project.state.uploads.get(slot, [])]
        self.latest: Any = files[0] if files else None
        self.used: Any = None
        self.refusal = ""
        for file in files:
            try:
                file.read()
            except GeovaryError as error:
                self.refusal = self.refusal or str(error)
            else:
                self.used = file
                break


class Sources:
    def __init__(self, project: Project) -> None:
        self.choices = Choices(project.state.choices)
        self.table, self.map = Upload(project, "table"), Upload(project, "map")
        kinds = {"areas": tr("Areas on a map"), "points": tr("Points, with coordinates")}
        self.kind = self.choices.select("kind", kinds, "points" if self.has_own_points else "areas")
        self.on_areas = self.kind.value == "areas"

    @property
    def has_own_points(self) -> bool:
        """Whether the table is a file of points, such as a GeoPackage, whose coordinates are in no column."""
        table = self.table.used and self.table.used.read()
        return hasattr(table, "geom_type") and bool((table.geom_type.dropna() == "Point").all())

    def require_table(self) -> TableFile:
        if self.table.used is None:
            raise GeovaryError(tr("There is no table yet. Load one on the Data screen, or try the demo."))
        return self.table.used

    def require_map(self) -> MapFile:
        if self.map.used is None:
            raise GeovaryError(
                tr("There is no map yet. Load one on the Data screen, or say there that the rows are points.")
            )
        return self.map.used
