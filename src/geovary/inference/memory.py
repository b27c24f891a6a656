"""How much memory a fit will need, known before it starts."""

import sys
from pathlib import Path

import psutil

from geovary.errors import GeovaryError
from geovary.sparse import Analysis
from geovary.translation import tr


def available() -> float:
    """The least of the machine's free memory, this process's address-space cap and its container's limit."""
    free = [float(psutil.virtual_memory().available)]
    if sys.platform == "linux":
        process = psutil.Process()
        used, cap = process.memory_info(), process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            free.append(cap - used.vms)
        for name in ("memory.max", "memory/memory.limit_in_bytes"):
            path = Path("/sys/fs/cgroup", name)
            if path.exists() and (limit := path.read_text().strip()).isdigit():
                free.append(int(limit) - used.rss)
    return min(free)


def evaluation_bytes(analysis: Analysis) -> float:
    """A Newton step holds the last factor while it makes the next."""
    return 2 * analysis.factor_bytes + analysis.workspace_bytes + 32 * analysis.n_entries


def affordable_threads(analysis: Analysis, threads: int = 1024) -> int:
    """How many evaluations can run side by side."""
    need = evaluation_bytes(analysis)
    return threads if need < 2e7 else max(1, min(threads, int(available() / 2 // need)))


def require(need: float, what: str, advice: str) -> None:
    if need > 3e7 and need > (free := available()):
        raise GeovaryError(
            tr(
                "{what} would need about {value:,.1f} GB of memory, and {value2:,.1f} GB is free. {advice}",
                what=what,
                value=need / 1000000000.0,
                value2=max(free, 0) / 1000000000.0,
                advice=advice,
            )
        )


def require_for_fit(need: float, size: int) -> None:
    advice = tr(
        "Let fewer coefficients vary, or use fewer factor levels, fewer periods in a spacetime term, "
        "or a coarser mesh."
    )
    require(need, tr("A fit of {size:,} unknowns", size=size), advice)
