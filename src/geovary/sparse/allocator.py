"""Keeps the C library from returning a fit's work arrays to the system after every evaluation."""

import numpy as np

# Just under the most to which glibc raises its threshold on a 64-bit system.
_LARGEST_REUSED = 31 << 20


def reuse_freed_memory() -> None:
    """Frees one large block that was never written, which costs nothing.

    glibc reuses only blocks up to the largest that it has seen freed, and keeps twice that much spare: see
    M_MMAP_THRESHOLD in mallopt(3). Otherwise the system hands out and clears the same pages again and again,
    which takes a tenth of a small fit. Other allocators are unaffected.
    """
    np.empty(_LARGEST_REUSED, np.uint8)
