"""Signs that training has gone wrong. Each check compares the latest window of steps with the first one."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from upturn.settings import HealthSettings

WATCHED = ("success", "reward", "reward_std", "entropy", "informative_share", "tokens/trained", "teacher_divergence")
MASTERED = 0.95  # Above this success, a policy is right to be sure of itself.
Steps = Sequence[Mapping[str, float]]


def mean_of(steps: Steps, name: str) -> float:
    return fmean([step[name] for step in steps if name in step] or [0.0])


def symptoms(history: Steps, settings: HealthSettings) -> dict[str, str]:
    """What was seen and what to try, by the name of the check."""
    first, last = history[: settings.window], history[-settings.window :]
    if not any("reward" in step for step in last):  # A phase in which nothing is played.
        return {}
    success, found = mean_of(last, "success"), {}

    def fall(name: str) -> str | None:
        before, now = mean_of(first, name), mean_of(last, name)
        collapsed = any(name in step for step in last) and now < settings.collapse_share * before and success < MASTERED
        return f"fell from {before:.3g} to {now:.3g} while success is {success:.0%}" if collapsed else None

    if text := fall("entropy"):
        found["entropy_collapse"] = (
            f"entropy {text}, so the policy has stopped exploring; lower rl.learning_rate, raise rl.temperature, "
            "or give rl.loss.kl a weight"
        )
    if text := fall("reward_std"):
        found["reward_collapse"] = (
            f"the spread of rewards within groups {text}, so the policy may be repeating one pattern (the echo trap); "
            "lower rl.learning_rate, raise rl.temperature, or select mixed_outcomes with refill_attempts"
        )
    if not (mean_of(last, "informative_share") or mean_of(last, "teacher_divergence")):
        remedy = (
            "the tasks are mastered, so stop here or bring harder ones"
            if success >= MASTERED
            else "raise sft.demonstrations, rl.group_size or rl.temperature, or add a reward with partial credit"
        )
        found["no_signal"] = f"for {len(last)} steps no group has had episodes that differ in reward; {remedy}"
    elif not mean_of(last, "tokens/trained"):
        found["no_signal"] = (
            f"for {len(last)} steps no token has been trained on, though some groups had advantages; "
            "see rl.select, rl.adjust and rl.update.idle_steps"
        )
    return found


def overfitting(rewards: tuple[float, float], successes: tuple[float, float], since: int) -> str:
    return (
        f"since step {since} the reward rose from {rewards[0]:.3g} to {rewards[1]:.3g}, but validation success fell "
        f"from {successes[0]:.0%} to {successes[1]:.0%}; read well-rewarded failures with `upturn show --failures`, "
        "lower the weights of shaping rewards, or add training tasks"
    )
