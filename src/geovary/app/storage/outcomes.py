"""What a study leaves in its folder. Its sentences are kept so that a screen can give them in either language."""

import json
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from geovary.app.advice import in_app
from geovary.design import Design
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError
from geovary.io.export.spreadsheets import write_csv
from geovary.report.text_tables import table_of
from geovary.translation import LANGUAGES, current_language, restored, sentences, stored, tr

_OUTCOME = "outcome.json"


def read_outcome(folder: Path) -> dict[str, Any] | None:
    """The study's `tables`, `caption` and `findings`, or None until it has been run."""
    path = folder / _OUTCOME
    return restored(json.loads(path.read_bytes())) if path.exists() else None


def figure_file(folder: Path) -> Path:
    return folder / f"figure-{current_language()}.png"


def write_outcome(
    folder: Path,
    design: Design,
    tables: Mapping[str, pd.DataFrame],
    caption: str,
    findings: Iterable[str] = (),
    figure: Callable[[], Any] | None = None,
    users: Collection[str] = (),
) -> None:
    """Writes each table as a file, and its first rows as text for the screen. `users` are the user's own columns."""
    findings, keys, shown = list(findings), [*design.place_columns, *design.time_columns], {}
    for name, table in tables.items():
        if "far_tail" in table.columns and table["far_tail"].any():
            findings.append(
                tr("Where far_tail is true, rare extreme values decide the mean. Read the median there.")
            )
        write_csv(table, folder / f"{name}.csv")
        # Places and periods must not be rounded as results are.
        as_text = {key: text_of(table[key]) for key in keys if key in table.columns}
        shown[name] = vars(table_of(table.assign(**as_text), {*keys, *users}))
    if figure is not None:
        try:
            _draw(folder, figure)
        except GeovaryError as error:
            findings.append(sentences(tr("There is no figure."), str(error)))
    (folder / _OUTCOME).write_text(
        json.dumps(stored({"tables": shown, "caption": caption, "findings": findings}))
    )


def _draw(folder: Path, figure: Callable[[], Any]) -> None:
    chosen = current_language()
    for code in LANGUAGES:
        with in_app(code), warnings.catch_warnings():
            if code != chosen:  # such as one about a font that this user has no need of
                warnings.simplefilter("ignore")
            figure().savefig(figure_file(folder), dpi=150)
