import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.doubles import turn_of
from upturn.engines.attention import TreeLayout
from upturn.training.packing import pack

CPU = torch.device("cpu")


def layout_of(sequences):
    (batch,) = pack([[turn_of("t", ids, [0])] for ids in sequences], 10**9, tree=True)
    return batch, TreeLayout(batch.branches, CPU)


@given(st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=30), min_size=1, max_size=12), st.integers(1, 40))
def test_a_node_sees_exactly_its_ancestors_within_the_window(sequences, window):
    batch, layout = layout_of(sequences)
    visible = (layout.mask(window, 1, torch.float32) == 0).flatten(0, 2)
    for branch in batch.branches:
        for depth in range(branch.start, len(branch.path)):
            node = branch.path[depth]
            seen = layout.keys[node // layout.block][visible[node]]
            assert sorted(seen.tolist()) == branch.path[max(0, depth + 1 - window) : depth + 1].tolist()


def test_the_mask_grows_in_proportion_to_the_batch():
    rng = np.random.default_rng(0)

    def size(count):
        layout = layout_of([[7] * 20 + rng.integers(0, 999, 100).tolist() for _ in range(count)])[1]
        return layout.mask(None, 1, torch.float32).numel()

    assert size(100) < 15 * size(10)
