from hypothesis import given
from hypothesis import strategies as st

from tests.doubles import turn_of
from upturn.training.packing import pack

IDS = st.lists(st.sampled_from([1, 2, 300]), min_size=1, max_size=8)
EPISODES = st.lists(st.lists(st.builds(turn_of, st.just("t"), IDS, IDS), max_size=3), max_size=8)


def context(batch, source):
    if batch.branches is None:
        row, column = divmod(source, batch.ids.shape[1])
        return batch.ids[row, : column + 1].tolist()
    path = next(branch.path.tolist() for branch in batch.branches if source in branch.path)
    return batch.ids[0, path[: path.index(source) + 1]].tolist()


@given(EPISODES, st.integers(1, 60), st.booleans())
def test_every_sampled_token_is_one_target_in_its_own_context(episodes, budget, tree):
    passes = pack(episodes, budget, tree=tree)
    assert sorted(index for batch in passes for index in batch.episodes) == [i for i, e in enumerate(episodes) if e]
    for batch in passes:
        turns = [turn for index in batch.episodes for turn in episodes[index]]
        expected = [[*t.prompt_ids, *t.sampled_ids[: end + 1]] for t in turns for end in range(len(t.sampled_ids))]
        assert [[*context(batch, s), t] for s, t in zip(batch.sources, batch.targets, strict=True)] == expected
        largest = max(pack([episodes[index]], 1, tree=tree)[0].ids.size for index in batch.episodes)
        assert batch.ids.size <= max(budget, largest)


def test_trees_are_cut_between_groups():
    episodes = [[turn_of("t", [task] * 40, [sample, 9])] for task in range(4) for sample in range(4)]
    assert [batch.episodes for batch in pack(episodes, 130, tree=True)] == [list(range(8)), list(range(8, 16))]
