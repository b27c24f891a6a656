"""Products of dense blocks stored by columns, callable from kernels.

Most blocks of a sparse factor are so thin that BLAS spends longer in copying them than in multiplying. Here only
large blocks are copied. Each entry's sum is taken in one order, however a product is cut among threads.
"""

from typing import Any

from geovary.sparse.kernel import routine
from geovary.sparse.vectors import LANES, TILE_COLUMNS, TILE_ROWS, at, copy_run, prefetch, tile

# What `multiply` does with the product. LOWER also changes some entries just above the diagonal.
SET, ADD, LOWER = 0, 1, 2

# A strip of the left factor this deep, and a block of the right this wide, stay in the cache.
_DEPTH, _WIDTH = 128, 384
# A factor whose numbers lie spread over more places than this is copied, if it will be read several times.
_WORTH_COPYING = 10_000
_CACHE_LINE, _FETCHED = 8, 2048
SCRATCH = _DEPTH * (TILE_ROWS + _WIDTH)


@routine
def plain(a: Any, lead: int) -> tuple[Any, int, int]:
    """A factor for `multiply`: its first entry, and the steps to the next row and to the next column."""
    return a, 1, lead


@routine
def transposed(a: Any, lead: int) -> tuple[Any, int, int]:
    return a, lead, 1


@routine
def _gather(target: Any, lead: int, source: Any, down: int, across: int, rows: int, columns: int) -> None:
    if down == 1:
        for j in range(columns):
            for i in range(0, rows, LANES):
                copy_run(at(target, j * lead + i), at(source, j * across + i), rows - i)
                prefetch(at(source, j * across + i + TILE_ROWS + LANES - 1))  # for the next strip
    else:
        for j in range(columns):
            for i in range(rows):
                target[j * lead + i] = source[j * across + i * down]


@routine
def fetch(a: Any, count: int) -> None:
    """Asks for a small block ahead of its use. The processor does not foresee a pass that goes backwards."""
    for i in range(0, min(count, _FETCHED), _CACHE_LINE):
        prefetch(at(a, i))


@routine
def _prefetch_tile(c: Any, lead: int, columns: int) -> None:
    for j in range(columns):
        for i in range(0, TILE_ROWS + 1, _CACHE_LINE):
            prefetch(at(c, j * lead + i))


@routine
def multiply(
    m: int, n: int, k: int, scale: float, left: Any, right: Any, c: Any, lead: int, mode: int, scratch: Any
) -> None:
    """C (m, n) becomes, or gains, scale * left (m, k) @ right (k, n). `scratch` holds SCRATCH numbers.

    The left factor's array must reach LANES numbers past its end. Columns are done from the last to the first, so
    C may be the left factor itself if the right one is small and upper triangular.
    """
    a, a_down, a_across = left
    b, b_down, b_across = right
    copied_right = at(scratch, _DEPTH * TILE_ROWS)
    for p in range(0, max(k, 1), _DEPTH):
        depth, adding = min(_DEPTH, k - p), p > 0 or mode & ADD > 0
        copy_left = a_down != 1 or (n > 6 * TILE_COLUMNS and depth * a_across > _WORTH_COPYING)
        copy_right = m > 6 * TILE_ROWS and depth * b_down > _WORTH_COPYING
        for low in range(0, n, _WIDTH):
            high = min(low + _WIDTH, n)
            block, down, across, step = at(b, p * b_down + low * b_across), b_down, b_across, b_across
            if copy_right:
                for j in range(0, high - low, TILE_COLUMNS):
                    count, source = min(TILE_COLUMNS, high - low - j), at(block, j * b_across)
                    _gather(at(copied_right, j * depth), TILE_COLUMNS, source, b_across, b_down, count, depth)
                block, down, across, step = copied_right, TILE_COLUMNS, 1, depth
            for i in range(low if mode & LOWER else 0, m, TILE_ROWS):
                rows, strip, strip_across = min(TILE_ROWS, m - i), at(a, i * a_down + p * a_across), a_across
                if copy_left:
                    _gather(scratch, TILE_ROWS, strip, a_down, a_across, rows, depth)
                    strip, strip_across = scratch, TILE_ROWS
                end = min(high, i + rows) if mode & LOWER else high
                for j in range(end - 1 - (end - 1 - low) % TILE_COLUMNS, low - 1, -TILE_COLUMNS):
                    skipped = max(j - i, 0) // LANES * LANES if mode & LOWER else 0
                    height, width = rows - skipped, min(TILE_COLUMNS, end - j)
                    x, y = at(strip, skipped), at(block, (j - low) * step)
                    z = at(c, j * lead + i + skipped)
                    if copy_left:
                        _prefetch_tile(z, lead, width)
                    tile(height, width, depth, scale, x, strip_across, y, down, across, z, lead, adding)
