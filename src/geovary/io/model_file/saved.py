"""Saving a fit as a versioned file of data only, and opening it again."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from geovary import arguments, families
from geovary.design import Design
from geovary.design.sharing.common_levels import same_space
from geovary.design.specification.saved_reading import SavedReading
from geovary.domains.domain import Domain
from geovary.domains.restore import space_from_state
from geovary.domains.time import TimeAxis
from geovary.errors import GeovaryError, listing
from geovary.files import PathLike, atomic, existing
from geovary.formula.evaluation.values import type_of
from geovary.inference.methods import restore
from geovary.inference.settings import Settings
from geovary.io.model_file import version1
from geovary.io.model_file.archive import DOCUMENT, is_as_written, read_document, with_members, write_archive
from geovary.io.model_file.fingerprint import differences, fingerprint, same_posterior
from geovary.io.model_file.saved_priors import default_priors, restore_priors
from geovary.read.columns import match_column
from geovary.results.model.built_model import BuiltModel
from geovary.results.model.fitted_model import FittedModel
from geovary.results.model.outcome_fits import outcome_fits
from geovary.results.model.outcomes import joined
from geovary.translation import restored, stored
from geovary.version import __version__

FORMAT = "geovary model"
VERSION = 2
SETTINGS = ("integrate", "draws", "chains", "seed")
# From each earlier version to the next.
_MIGRATIONS = {1: version1.to_version_2}

# What a file that has been cut short or edited can raise, wherever it is first found wanting.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, pa.ArrowException, EOFError, OSError),
    *(ValueError, LookupError, TypeError, AttributeError, RuntimeError),
)


def save(fit: FittedModel, path: PathLike, keep: Any = ()) -> Path:
    """Writes the formula, the options, the columns used, the map or mesh, and the posterior.

    One outcome of a joint model needs the others, so they are written too.
    """
    names = arguments.names("keep", keep, "state")
    if (outcome := fit.model.outcome) is None:
        return _write(fit, path, _model(fit, names))
    fits = outcome_fits(fit)
    return _write(fit, path, {**_outcomes(fits, {outcome.name: names}), "chosen": outcome.name})


def save_joint(fits: Mapping[str, FittedModel], path: PathLike, keep: Any = ()) -> Path:
    """Writes every outcome of a joint model. Each takes along those columns of `keep` that its table has."""
    names, first = arguments.names("keep", keep, "state"), next(iter(fits.values()))
    kept = {key: [n for n in names if match_column(fit.model.data.columns, n)] for key, fit in fits.items()}
    if lacking := [name for name in names if not any(name in own for own in kept.values())]:
        raise GeovaryError(f"No outcome's table has a column {listing(lacking)}. Leave it out of keep=.")
    return _write(first, path, {**_outcomes(fits, kept), "chosen": None})


def _write(fit: FittedModel, path: PathLike, models: dict[str, Any]) -> Path:
    arguments.path("path", path)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "method": fit.method,
        "settings": {name: getattr(fit.settings, name) for name in SETTINGS},
        "notes": stored(list(fit.notes)),
        **models,
        "posterior": fit.posterior.state(),
    }
    with atomic(path) as scratch:
        write_archive(scratch, document)
    return Path(path)


def _model(fit: FittedModel, keep: Sequence[str]) -> dict[str, Any]:
    """All that belongs to one model, or to one outcome of a joint model."""
    design, posterior = fit.design, fit.posterior
    families.require_builtin(design.family)
    entry = {
        "specification": design.specification,
        "resolved": _resolved(design),
        "design_notes": stored(list(design.notes)),
        "table": design.table,
        "responses": np.asarray(design.values),
        "space": None if design.space is None else design.space.state(),
        "theta": posterior.theta,
        "estimate": posterior.estimate,
        "fingerprint": fingerprint(design, posterior.theta, posterior.estimate),
    }
    others = [fit.model.column(name) for name in keep]
    if others := [column for column in others if column.name not in design.table.columns]:
        entry["other_columns"] = pd.DataFrame({column.name: column.array for column in others})
    if design.history.left_out is not None:
        entry["history"] = design.history.left_out
    return entry


def _outcomes(fits: Mapping[str, FittedModel], keep: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """The outcomes by position, since a name may be any text. A space that was written already is its position."""
    entries, spaces = {}, [fit.design.space for fit in fits.values()]
    for k, (name, fit) in enumerate(fits.items()):
        entries[str(k)] = entry = {"name": name, **_model(fit, keep.get(name, ()))}
        if spaces[k] is not None and (first := [same_space(s, spaces[k]) for s in spaces].index(True)) < k:
            entry["space"] = first
    return {"outcomes": entries}


def _resolved(design: Design) -> dict[str, Any]:
    """All that the defaults of this release decided."""
    family = design.family.unwrapped
    options = {name: value for name, value in asdict(family).items() if isinstance(value, str | int | float)}
    return {
        "formula": design.resolved_formula,
        "family": {**options, **family.to_dict()},
        "periods": None if design.axis is None else design.axis.state(),
        "factors": [name for name, cells in design.table.items() if type_of(cells) == "text"],
        "priors": default_priors(design.latent),
    }


def load(path: PathLike) -> FittedModel | dict[str, FittedModel]:
    """The fit that `save` wrote, or the fits that `save_joint` did. No code in the file is run."""
    arguments.path("path", path)
    file = existing(path, "model file")
    try:
        with open(file, "rb") as stream:
            if stream.read(2) not in (b"PK", b"P", b""):
                raise _foreign(file)
        with zipfile.ZipFile(file) as archive:
            document = read_document(archive) if DOCUMENT in archive.namelist() else {}
            _require_known(document, file)
            check = version1.is_complete if document["version"] == 1 else is_as_written
            edited, document = not check(document), with_members(archive, document)
        for version in range(document["version"], VERSION):
            document = _MIGRATIONS[version](document)
        return _rebuild(document, file, edited)
    except GeovaryError:
        raise
    except MemoryError as error:
        raise GeovaryError(
            f"{file.name!r} does not fit in this machine's memory. Open it on a larger one."
        ) from error
    except _DAMAGE as error:
        raise GeovaryError(
            f"{file.name!r} is truncated or damaged, or cannot be read ({type(error).__name__}: {error}). "
            "Copy it again from where it was made, or fit the model again."
        ) from error


def _foreign(file: Path) -> GeovaryError:
    return GeovaryError(
        f"{file.name!r} is not a geovary model. Give a file written by fit.save(), or the model.geovary "
        "that `geovary fit` writes."
    )


def _require_known(document: Any, file: Path) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _foreign(file)
    if document["version"] > VERSION:
        raise GeovaryError(
            f"{file.name!r} was written by a newer geovary ({document.get('written_by')}), in version "
            f"{document['version']} of the format; this one ({__version__}) reads up to version "
            f"{VERSION}. Upgrade geovary to open it."
        )


def _rebuild(document: dict[str, Any], file: Path, edited: bool) -> FittedModel | dict[str, FittedModel]:
    listed = list(document["outcomes"].values()) if "outcomes" in document else [{**document, "name": ""}]
    entries, spaces = {entry["name"]: entry for entry in listed}, list[Domain | None]()
    for state in (entry["space"] for entry in listed):
        spaces.append(spaces[state] if isinstance(state, int) else state and space_from_state(state))

    def rebuilt(source: str) -> dict[str, BuiltModel]:
        models = {
            name: _built(entries[name], source, space) for name, space in zip(entries, spaces, strict=True)
        }
        models = joined(models) if "outcomes" in document else models
        for name, entry in entries.items():
            if (priors := entry["resolved"]["priors"]) is not None:
                restore_priors(models[name].design.latent, priors)
        for name, entry in entries.items():
            if parts := differences(
                entry["fingerprint"], models[name].design, entry["theta"], entry["estimate"]
            ):
                raise _differs(document, file, parts)
        return models

    if edited:
        # This names the part of the model that an edit has changed, where it can.
        rebuilt("specification")
        raise ValueError(f"its {DOCUMENT} has been edited")
    models = None
    # The user's own formula reads better in summaries, and serves for as long as its defaults hold.
    with suppress(GeovaryError):
        models = rebuilt("specification")
    models = models or rebuilt("resolved")
    for name, model in models.items():
        # The rows that were dropped are not in the file, but the note that says so must stay.
        model.design.notes = tuple(restored(entries[name]["design_notes"]))
    first = next(iter(models.values()))
    posterior = restore(first.design.latent, document["method"], document["posterior"])
    settings = Settings(**{name: document["settings"][name] for name in SETTINGS})
    fits = outcome_fits(FittedModel(first, posterior, settings, restored(document["notes"])))
    if not all(
        same_posterior(e["theta"], e["estimate"], fits[name].posterior) for name, e in entries.items()
    ):
        raise _differs(document, file, ["posterior"])
    chosen = document.get("chosen", "")
    return fits if chosen is None else fits[chosen]


def _built(entry: dict[str, Any], source: str, space: Domain | None) -> BuiltModel:
    """One model by itself, with the formula of its "specification" or its "resolved" one."""
    resolved = entry["resolved"]
    axis = None if resolved["periods"] is None else TimeAxis.from_state(resolved["periods"])
    design = Design.from_specification(
        {**entry["specification"], "formula": entry[source]["formula"], "family": resolved["family"]},
        entry["table"],
        space,
        entry["responses"],
        SavedReading(axis, tuple(resolved["factors"])),
    )
    design.history = replace(design.history, left_out=entry.get("history"))
    return BuiltModel.from_design(design, entry.get("other_columns"))


def _differs(document: dict[str, Any], file: Path, parts: list[str]) -> GeovaryError:
    return GeovaryError(
        f"The model rebuilt from {file.name!r} differs from the saved one in its {' and '.join(parts)}, so "
        f"its results would be wrong. Open it with geovary {document['written_by']}, which wrote it, "
        "or fit the model again."
    )
