"""The rule by which steps take their groups, on a simulated clock."""

from dataclasses import replace
from random import Random
from statistics import fmean

from hypothesis import given
from hypothesis import strategies as st

from tests.doubles import TASK
from upturn.rollout.ahead import Ahead, Ticket


def simulate(size, staleness, duration, *, steps=30, training=1.0, chosen=None, refills=lambda step: 0):
    """Returns the lag of every ticket that was taken, what is left, and the time."""
    ahead, now, ends, lags = Ahead(), 0.0, {}, {}

    def choose(batch):
        return [Ticket(batch, replace(TASK, id=f"{batch}/{n}"), None) for n in range(chosen or size)]

    def catch_up():
        for ticket in ahead.begun:
            if ends.setdefault(ticket, now + duration(ticket)) <= now:
                ticket.groups = []

    for version in range(steps):
        for _ in range(1 + refills(version)):
            catch_up()
            ahead.issue(version, size, staleness, choose)
            catch_up()
            assert len(ahead.begun) <= (staleness + 1) * size
            while (taken := ahead.take(version, size, staleness)) is None:
                now = min(ends[ticket] for ticket in ahead.begun if ticket.groups is None)
                catch_up()
            assert len(taken) == size and not lags.keys() & {ticket.task.id for ticket in taken}
            lags |= {ticket.task.id: version - ticket.issued for ticket in taken}
        assert all(version - ticket.issued < staleness for ticket in ahead.begun)
        now += training
    return lags, ahead, now


@given(st.integers(1, 6), st.integers(1, 5), st.integers(1, 8), st.floats(0, 3), st.randoms(use_true_random=True))
def test_no_ticket_is_dropped_taken_twice_or_taken_late(size, staleness, chosen, sigma, rng):
    options = {"chosen": chosen, "refills": lambda _: rng.choice([0, 0, 2])}
    lags, ahead, _ = simulate(size, staleness, lambda _: rng.lognormvariate(0, sigma), **options)
    assert max(lags.values()) <= staleness and len(lags) + len(ahead.tickets) == ahead.batches * chosen


def test_a_slow_task_is_waited_for_only_when_it_is_due():
    lags, _, time = simulate(4, 3, lambda ticket: 9.0 if ticket.task.id == "5/0" else 0.1, steps=12)
    assert lags["5/0"] == 3 and 12 < time < 12 + 9 - 2


def test_the_lead_is_no_longer_than_the_delays_call_for():
    rng = Random(0)
    quick, slow = (simulate(8, 8, lambda _: scale * rng.uniform(0.5, 1.5), steps=80) for scale in (0.2, 3.0))  # noqa: B023
    assert max(list(quick[0].values())[16:]) <= 1 and 2 < fmean(slow[0].values()) < 5
    assert quick[2] < 81 and slow[2] < 95
