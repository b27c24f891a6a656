"""Saving a fit as a versioned file of data only, and opening it again."""

import zipfile
import zlib
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from geovary import arguments, families
from geovary.design import Design
from geovary.design.specification.saved_reading import SavedReading
from geovary.domains.domain import Domain
from geovary.domains.restore import space_from_state
from geovary.domains.time import TimeAxis
from geovary.errors import GeovaryError
from geovary.files import PathLike, atomic, existing
from geovary.formula.evaluation.values import type_of
from geovary.inference.methods import restore
from geovary.inference.settings import Settings
from geovary.io.model_file import version1
from geovary.io.model_file.archive import DOCUMENT, is_as_written, read_document, with_members, write_archive
from geovary.io.model_file.fingerprint import differences, fingerprint, same_posterior
from geovary.io.model_file.saved_priors import default_priors, restore_priors
from geovary.results.model.built_model import BuiltModel
from geovary.results.model.fitted_model import FittedModel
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
    """Writes the formula, the options, the columns used, the map or mesh, and the posterior."""
    arguments.path("path", path)
    design, posterior = fit.design, fit.posterior
    families.require_builtin(design.family)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "specification": design.specification,
        "resolved": _resolved(design),
        "method": fit.method,
        "settings": {name: getattr(fit.settings, name) for name in SETTINGS},
        "notes": list(fit.notes),
        "design_notes": list(design.notes),
        "table": design.table,
        "responses": np.asarray(design.values),
        "space": None if design.space is None else design.space.state(),
        "posterior": posterior.state(),
        "theta": posterior.theta,
        "estimate": posterior.estimate,
        "fingerprint": fingerprint(design, posterior.theta, posterior.estimate),
    }
    others = [fit.model.column(name) for name in arguments.names("keep", keep, "state")]
    if others := [column for column in others if column.name not in design.table.columns]:
        document["other_columns"] = pd.DataFrame({column.name: column.array for column in others})
    if design.history.left_out is not None:
        document["history"] = design.history.left_out
    with atomic(path) as scratch:
        write_archive(scratch, document)
    return Path(path)


def _resolved(design: Design) -> dict[str, Any]:
    """All that the defaults of this release decided."""
    family = design.family
    options = {name: value for name, value in asdict(family).items() if isinstance(value, str | int | float)}
    return {
        "formula": design.resolved_formula,
        "family": {**options, **family.to_dict()},
        "periods": None if design.axis is None else design.axis.state(),
        "factors": [name for name, cells in design.table.items() if type_of(cells) == "text"],
        "priors": default_priors(design.latent),
    }


def load(path: PathLike) -> FittedModel:
    """The fit that `fit.save` wrote. It needs none of the original files, and runs no code from this one."""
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


def _rebuild(document: dict[str, Any], file: Path, edited: bool) -> FittedModel:
    space = None if document["space"] is None else space_from_state(document["space"])
    if edited:
        # This names the part of the model that an edit has changed, where it can.
        _design(document, document["specification"]["formula"], space, file)
        raise ValueError(f"its {DOCUMENT} has been edited")
    design = None
    # The user's own formula reads better in summaries, and serves for as long as its defaults hold.
    with suppress(GeovaryError):
        design = _design(document, document["specification"]["formula"], space, file)
    design = design or _design(document, document["resolved"]["formula"], space, file)
    # The rows that were dropped are not in the file, but the note that says so must stay.
    design.notes = tuple(document["design_notes"])
    design.history = replace(design.history, left_out=document.get("history"))
    posterior = restore(design.latent, document["method"], document["posterior"])
    if not same_posterior(document["theta"], document["estimate"], posterior):
        raise _differs(document, file, ["posterior"])
    settings = Settings(**{name: document["settings"][name] for name in SETTINGS})
    model = BuiltModel.from_design(design, document.get("other_columns"))
    return FittedModel(model, posterior, settings, document["notes"])


def _design(document: dict[str, Any], formula: Any, space: Domain | None, file: Path) -> Design:
    """The design of this formula, if it is the one that was saved."""
    resolved = document["resolved"]
    axis = None if resolved["periods"] is None else TimeAxis.from_state(resolved["periods"])
    design = Design.from_specification(
        {**document["specification"], "formula": formula, "family": resolved["family"]},
        document["table"],
        space,
        document["responses"],
        SavedReading(axis, tuple(resolved["factors"])),
    )
    if resolved["priors"] is not None:
        restore_priors(design.latent, resolved["priors"])
    if parts := differences(document["fingerprint"], design, document["theta"], document["estimate"]):
        raise _differs(document, file, parts)
    return design


def _differs(document: dict[str, Any], file: Path, parts: list[str]) -> GeovaryError:
    return GeovaryError(
        f"The model rebuilt from {file.name!r} differs from the saved one in its {' and '.join(parts)}, so "
        f"its results would be wrong. Open it with geovary {document['written_by']}, which wrote it, "
        "or fit the model again."
    )
