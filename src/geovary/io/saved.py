"""Saving a fit as a versioned file of data only, and opening it again."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import geovary
from geovary import arguments
from geovary.design import Design
from geovary.domains.restore import space_from_state
from geovary.errors import GeovaryError
from geovary.files import PathLike, atomic, existing
from geovary.inference.methods import restore
from geovary.inference.settings import Settings
from geovary.io.archive import DOCUMENT, read_document, resolved, write_archive
from geovary.io.fingerprint import differences, fingerprint, same_posterior
from geovary.results.fit import Fit
from geovary.results.model import Model

FORMAT = "geovary model"
VERSION = 1
SETTINGS = ("integrate", "draws", "chains", "seed")

# What a file that has been cut short or edited can raise, wherever it is first found wanting.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, pa.ArrowException, EOFError, OSError),
    *(ValueError, LookupError, TypeError, AttributeError, RuntimeError),
)


def save(fit: Fit, path: PathLike, keep: Any = ()) -> Path:
    """Writes the formula, the options, the columns used, the map or mesh, and the posterior."""
    design, posterior = fit.design, fit.posterior
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": geovary.__version__,
        "specification": design.specification,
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
    with atomic(path) as scratch:
        write_archive(scratch, document)
    return Path(path)


def load(path: PathLike) -> Fit:
    """The fit that `fit.save` wrote. It needs none of the original files, and runs no code from this one."""
    file = existing(path, "model file")
    try:
        with open(file, "rb") as stream:
            if stream.read(2) not in (b"PK", b"P", b""):
                raise _foreign(file)
        with zipfile.ZipFile(file) as archive:
            document = read_document(archive) if DOCUMENT in archive.namelist() else None
            _require_known(document, file)
            return _rebuild(resolved(archive, document), file)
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
            f"{document['version']} of the format; this one ({geovary.__version__}) reads up to version "
            f"{VERSION}. Upgrade geovary to open it."
        )


def _rebuild(document: dict[str, Any], file: Path) -> Fit:
    def refusal(parts: list[str]) -> GeovaryError:
        return GeovaryError(
            f"The model rebuilt from {file.name!r} differs from the saved one in its {' and '.join(parts)}, so "
            f"its results would be wrong. Open it with geovary {document['written_by']}, which wrote it, "
            "or fit the model again."
        )

    space = None if document["space"] is None else space_from_state(document["space"])
    design = Design.from_specification(
        document["specification"], document["table"], space, document["responses"]
    )
    # The rows that were dropped are not in the file, but the note that says so must stay.
    design.notes = tuple(document["design_notes"])
    theta, estimate = document["theta"], document["estimate"]
    if parts := differences(document["fingerprint"], design, theta, estimate):
        raise refusal(parts)
    posterior = restore(design.latent, document["method"], document["posterior"])
    if not same_posterior(theta, estimate, posterior):
        raise refusal(["posterior"])
    settings = Settings(**{name: document["settings"][name] for name in SETTINGS})
    return Fit(
        Model.from_design(design, document.get("other_columns")), posterior, settings, document["notes"]
    )
