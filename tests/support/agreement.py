"""Comparing a table of ours with a peer's estimates and standard deviations."""

import numpy as np


def gaps(ours, estimate, sd):
    """Each estimate's distance from the peer's in the peer's sds, and each sd's relative difference."""
    estimate, sd = np.asarray(estimate, float), np.asarray(sd, float)
    assert len(ours) == len(estimate) > 0
    return np.abs(ours["estimate"].to_numpy() - estimate) / sd, np.abs(ours["sd"].to_numpy() / sd - 1)


def assert_agree(pairs, estimates=np.inf, sds=np.inf, summary=np.max):
    """`pairs` maps a label to (our table, the peer's estimates, its sds). A failure lists every miss."""
    misses = {}
    for label, pair in pairs.items():
        shift, ratio = map(summary, gaps(*pair))
        if not (shift <= estimates and ratio <= sds):
            misses[label] = f"estimates off by {shift:.4f} sd, sds by {ratio:.2%}"
    assert pairs and not misses, misses


def rows_at(table, **keys):
    """The table's rows with these key values, in their order."""
    return table.set_index(list(keys)).loc[
        list(zip(*keys.values(), strict=True)) if len(keys) > 1 else list(*keys.values())
    ]
