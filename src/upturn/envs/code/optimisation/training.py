"""Scripts that train a tiny model, for the agent to improve. The data and the rewards stay outside their sandbox."""

from random import Random
from statistics import fmean

from upturn.envs.code.optimisation.challenge import Ask, Challenge, Score

STEPS, HELD_OUT = 200, 40
REGRESSION = """rate, terms = {}, {}
w = [0] * terms
def predict(x): return sum(c * x**k for k, c in enumerate(w))
def learn(x, y):
    error = y - predict(x)
    for k in range(terms): w[k] += rate * error * x**k"""
ROUNDS, BATCH = 12, 25
BANDIT = """rate, explore = {}, {}
def best(state): return weights[state].index(max(weights[state]))
def act(state): return random.randrange(3) if random.random() < explore else best(state)
def learn(state, action, reward):
    weights[state][action] += rate * (reward - weights[state][action])"""


def regression(rng: Random) -> Challenge:
    """A fixed number of steps on frozen data, scored by validation loss (AutoResearch-RL)."""
    curve, data_seed = [rng.choice([-1, 1]) * rng.uniform(0.5, 2) for _ in range(rng.randint(2, 4))], rng.random()

    def points(source: Random, count: int) -> list[tuple[float, float]]:
        xs = [source.uniform(-1, 1) for _ in range(count)]
        return [(x, sum(c * x**k for k, c in enumerate(curve)) + source.gauss(0, 0.1)) for x in xs]

    def measure(ask: Ask, source: Random) -> Score:
        ask("learn", points(Random(data_seed), STEPS))
        held = points(source, HELD_OUT)
        errors = [
            (min(abs(guess - y), 1e6), x)
            for guess, (x, y) in zip(ask("predict", [p[:1] for p in held]), held, strict=True)
        ]
        return Score(fmean(error**2 for error, _ in errors), "Worst: off by {:.3g} at x = {:.2f}.".format(*max(errors)))

    script = REGRESSION.format(rng.randint(1, 99) / 10_000, rng.randint(1, 2))
    question = f"Lower this script's validation loss after {STEPS} steps.\n{script}"
    return Challenge(question, "loss", -1, measure, script, REGRESSION.format(0.2, len(curve)), is_shown=True)


def policy(rng: Random) -> Challenge:
    """Given weights are trained online, on rewards for the actions that the script tries (Agent2 RL-Bench)."""
    right = [rng.randrange(3) for _ in range(rng.randint(5, 9))]
    weights = [[round(rng.random(), 2) for _ in range(3)] for _ in right]

    def measure(ask: Ask, source: Random) -> Score:
        for _ in range(ROUNDS):
            states = [source.randrange(len(right)) for _ in range(BATCH)]
            actions = map(int, ask("act", [[state] for state in states]))
            ask("learn", [[s, a, float(a == right[s])] for s, a in zip(states, actions, strict=True)])
        chosen = ask("best", [[state] for state in range(len(right))])
        wrong = [state for state, action in enumerate(chosen) if action != right[state]]
        return Score(1 - len(wrong) / len(right), f"Wrong in the states {wrong}.")

    script = BANDIT.format(rng.randint(1, 40) / 10_000, rng.randint(0, 5) / 100)
    question = f"Make this script train the weights of {len(right)} states better in {ROUNDS * BATCH} tries.\n{script}"
    return Challenge(question, "accuracy", 1, measure, script, BANDIT.format(0.5, 0.5), True, f"weights = {weights}")
