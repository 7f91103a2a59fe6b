"""Scripts that train a tiny model, for the agent to improve. The data and the rewards stay outside their sandbox."""

from random import Random
from statistics import fmean

from upturn.envs.code.optimisation.challenge import Ask, Challenge, Score

STEPS, HELD_OUT = 200, 40
REGRESSION = """rate, terms, low, high = {}, {}, {}, {}
w = [0] * terms
def powers(x): return [(2 * (x - low) / (high - low) - 1) ** k for k in range(terms)]
def predict(x): return sum(c * p for c, p in zip(w, powers(x)))
def learn(x, y):
    error = y - predict(x)
    for k, p in enumerate(powers(x)): w[k] += rate * error * p"""
ROUNDS, BATCH, TRIALS = 12, 25, 5
BANDIT = """rate, explore, low, high = {}, {}, {}, {}
def row(x): return weights[int((x - low) / (high - low) * len(weights)) % len(weights)]
def best(x): return row(x).index(max(row(x)))
def act(x): return random.randrange(3) if random.random() < explore else best(x)
def learn(x, action, reward): row(x)[action] += rate * (reward - row(x)[action])"""
WIDEST = 1000  # A script starts out expecting inputs from 0 to this.


def _span(rng: Random) -> tuple[int, int]:
    """Where a task's inputs lie. A script must be scaled to it, so no one setting suits many tasks."""
    return (low := rng.randint(0, WIDEST - 20)), low + rng.randint(2, 20)


def regression(rng: Random) -> Challenge:
    """A fixed number of steps on frozen data, scored by validation loss (AutoResearch-RL)."""
    curve = [rng.uniform(-1, 1), *(rng.choice([-1, 1]) * rng.uniform(1, 2) for _ in range(rng.randint(1, 3)))]
    (low, high), data_seed = _span(rng), rng.random()

    def points(source: Random, count: int) -> list[tuple[float, float]]:
        places = [source.uniform(-1, 1) for _ in range(count)]
        ys = [sum(c * place**k for k, c in enumerate(curve)) + source.gauss(0, 0.1) for place in places]
        return [(low + (place + 1) / 2 * (high - low), y) for place, y in zip(places, ys, strict=True)]

    def measure(ask: Ask, source: Random) -> Score:
        ask("learn", points(Random(data_seed), STEPS))
        held = points(source, HELD_OUT)
        errors = [
            (min(abs(guess - y), 1e6), x)
            for guess, (x, y) in zip(ask("predict", [p[:1] for p in held]), held, strict=True)
        ]
        loss = fmean(error**2 for error, _ in errors) ** 0.5  # Squared, the mean alone would be most of the gain.
        return Score(loss, "Worst: off by {:.3g} at x = {:.2f}.".format(*max(errors)))

    script = REGRESSION.format(rng.randint(1, 99) / 10_000, rng.randint(1, 2), 0, WIDEST)
    question = f"Lower this script's validation loss after {STEPS} steps. x is from {low} to {high}.\n{script}"
    return Challenge(question, "loss", -1, measure, script, REGRESSION.format(0.2, len(curve), low, high), True)


def policy(rng: Random) -> Challenge:
    """Given weights are trained online, on rewards for the actions that the script tries (Agent2 RL-Bench)."""
    (low, high), count = _span(rng), rng.randint(5, 9)
    weights = [[round(rng.random(), 2) for _ in range(3)] for _ in range(count)]

    def measure(ask: Ask, source: Random) -> Score:
        # The hidden instance has right actions of its own, since `inspect` gives those of the practice one away.
        right = [source.randrange(3) for _ in range(count)]

        def seen(state: int) -> float:
            return low + (state + source.uniform(0.01, 0.99)) / count * (high - low)

        for _ in range(ROUNDS):
            tries = [(seen(state), right[state]) for state in source.choices(range(count), k=BATCH)]
            actions = map(int, ask("act", [[x] for x, _ in tries]))
            ask("learn", [[x, action, float(action == good)] for (x, good), action in zip(tries, actions, strict=True)])
        states = [*range(count)] * TRIALS
        chosen = ask("best", [[seen(state)] for state in states])
        wrong = [state for state, action in zip(states, chosen, strict=True) if action != right[state]]
        return Score(1 - len(wrong) / len(states), f"Wrong in the states {sorted(set(wrong))}.")

    script = BANDIT.format(rng.randint(1, 40) / 10_000, rng.randint(0, 5) / 100, 0, WIDEST)
    goal = f"Make this script train its weights better in {ROUNDS * BATCH} tries."
    question = f"{goal} x is from {low} to {high}, in {count} equal states.\n{script}"
    solution = BANDIT.format(0.5, 0.5, low, high)
    return Challenge(question, "accuracy", 1, measure, script, solution, True, f"weights = {weights}")
