"""The quick routes of building a model, each against the plain computation that it stands for."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse

import geovary as gv
from geovary.fields.structure import block_diagonal, from_dense, kron
from geovary.formula.encoding.entries import Block, Entries, assemble


def chain(ids):
    return gv.Areas.from_edges(list(zip(ids[:-1], ids[1:], strict=True)), id="area")


def test_blocks_add_up_whatever_their_rows_gaps_and_overlaps():
    rng, expected, blocks = np.random.default_rng(0), np.zeros((30, 12)), []
    for start, width, rows, ones in (
        (4, 3, None, False),
        (0, 1, np.arange(5, 20), True),
        (2, 2, np.r_[:0], False),
    ):
        every = np.arange(30) if rows is None else rows
        columns = rng.integers(-1, 8, (len(every), width), np.int32)
        values = np.ones(columns.shape) if ones else rng.normal(size=columns.shape)
        blocks.append(Block(Entries(columns, None if ones else values), start, rows))
        np.add.at(expected, (every[:, None], np.maximum(columns, 0) + start), values * (columns >= 0))
    found = assemble(blocks, expected.shape)
    np.testing.assert_allclose(found.toarray(), expected)
    assert found.nnz == np.count_nonzero(expected)
    assert assemble([], (3, 2)).nnz == 0


@pytest.mark.parametrize("shape", [(3, 4), (0, 2), (2, 0)])
def test_small_sparse_matrices_combine_as_dense_ones_do(shape):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=size).clip(0) for size in (shape, (5, 3)))
    np.testing.assert_array_equal(from_dense(a).toarray(), a)
    for first, second in (a, b), (b, a):
        matrices = sparse.csr_array(first), sparse.csr_array(second)
        np.testing.assert_array_equal(kron(*matrices).toarray(), np.kron(first, second))
        np.testing.assert_array_equal(block_diagonal(matrices).toarray(), linalg.block_diag(first, second))


@pytest.mark.parametrize(
    ("changes", "repeats"),
    [
        ({}, 0),
        ({"y": range(9)}, 9),
        ({"y": range(10)}, 10),
        ({"y": range(5), "x": range(5, 10)}, 10),
        ({"y": range(5), "x": range(5)}, 5),
        ({"f": range(10)}, 10),
    ],
)
def test_ten_distinct_repeats_in_any_columns_tell_the_noise_from_an_areas_effect(changes, repeats):
    rng = np.random.default_rng(0)
    once = pd.DataFrame(
        {"area": range(20), "y": rng.normal(size=20), "x": rng.normal(size=20), "f": ["a", "b"] * 10}
    )
    again = once.copy()
    for name, rows in changes.items():
        again.loc[list(rows), name] = "c" if name == "f" else 9.0
    model = gv.Model("y ~ x + f + space(1)", pd.concat([once, again]), space=chain(range(20)))
    assert model.design.state.schema.noise_per_area == (repeats < 10)


@pytest.mark.parametrize(
    ("ids", "given", "pairs"),
    [
        ([1, 2, 3], [3, 1, 7], []),
        ([1, 2, 3], [3.0, np.nan], []),
        ([1, 2, 3], ["02", "3", "02"], [("02", 2)]),
        (["01", "02", "b"], ["01", "2", "B", None], [("2", "02"), ("B", "b")]),
        (["01", "02", "b"], [1, 1], [(1, "01")]),
    ],
)
def test_only_ids_that_the_map_spells_otherwise_are_listed(ids, given, pairs):
    assert chain(ids).respelled(pd.Series(given)) == pairs


def test_a_group_of_areas_has_a_level_for_each_area_with_or_without_rows():
    table = pd.DataFrame({"area": ["d", "b", "d", "b"], "y": [1, 2, 4, 3]})
    design = gv.Model("y ~ (1 | area)", table, space=chain(list("abcd")), family="poisson").design
    np.testing.assert_array_equal(design.latent.matrices[0].toarray()[:, 1:], np.eye(4)[[3, 1, 3, 1]])
