"""Searches of shifted and rotated bowls with ripples, whose lowest value is 0."""

import warnings
from functools import partial
from itertools import combinations

import numpy as np

from ..case import RUN, Case, Peer, Problem, write_experiment

DIMENSION, REACH = 8, 5
BOUNDS = [(-REACH, REACH)] * DIMENSION
BUDGET, LANDSCAPES, METHODS = 1000, 4, ["cma-es", "de"]
MOST_EVALUATIONS = 200_000


def landscape(seed):
    """A function of rows of points."""
    generator = np.random.default_rng(seed)
    centre, ripple = generator.uniform(-4, 4, DIMENSION), generator.uniform(1, 10)
    axes = np.linalg.qr(generator.normal(size=(DIMENSION, DIMENSION)))[0]
    axes *= np.geomspace(1, generator.uniform(2, 10), DIMENSION)

    def function(points):
        z = (points - centre) @ axes
        return np.sum(z**2 + ripple * (1 - np.cos(2 * np.pi * z)), axis=-1)

    return function


def model(seed):
    import venule as vn

    function, ranges = landscape(seed), {f"x{k}": ends for k, ends in enumerate(BOUNDS)}
    return vn.FunctionModel(
        lambda **x: function(np.column_stack([x[name] for name in ranges])), ranges, vectorized=True
    )


def by_pycma(function, budget, generator):
    """Restarts double the population, as Venule's do."""
    with warnings.catch_warnings(action="ignore"):
        import cma

    best, members = np.inf, 4 + int(3 * np.log(DIMENSION))
    while budget >= members:
        options = {"bounds": [-REACH, REACH], "popsize": members, "verbose": -9}
        options["seed"] = int(generator.integers(1, 2**31))
        search = cma.CMAEvolutionStrategy(generator.uniform(-4, 4, DIMENSION), 2, options)
        while budget >= members and not search.stop():
            points = search.ask()
            search.tell(points, (values := function(np.array(points))).tolist())
            best, budget = min(best, values.min()), budget - members
        members *= 2
    return best


def by_scipy(function, budget, generator):
    """The population grows with the budget, so that the search neither stalls nor is cut short."""
    from scipy.optimize import differential_evolution

    each = max(3, round(budget**0.5 / 12))
    return differential_evolution(
        lambda columns: function(columns.T),
        BOUNDS,
        strategy="randtobest1bin",
        maxiter=budget // (each * DIMENSION) - 1,
        popsize=each,
        recombination=0.9,
        tol=0,
        polish=False,
        rng=generator,
        vectorized=True,
        updating="deferred",
    ).fun


def by_chance(function, budget, generator):
    return function(generator.uniform(-REACH, REACH, (budget, DIMENSION))).min()


def draw(size, generator):
    return Problem(seeds=generator.integers(2**31, size=LANDSCAPES).tolist())


def minimize(problem):
    import venule as vn

    return [
        vn.minimize(landscape(seed), BOUNDS, budget=problem.size, vectorized=True).value
        for seed in problem.seeds
    ]


def minimize_with(search, problem):
    generator = np.random.default_rng(0)
    return [search(landscape(seed), problem.size, generator) for seed in problem.seeds]


def prepare_equal_value(size, generator):
    """Also find the fewest evaluations with which SciPy's values are as low as ours."""
    problem = draw(size, generator)
    problem.size = size
    target, problem.matched = np.mean(minimize(problem)), size // 4
    while problem.matched < MOST_EVALUATIONS and np.mean(to_our_value(problem)) > target:
        problem.matched = min(round(problem.matched * 2**0.5), MOST_EVALUATIONS)
    return problem


def to_our_value(problem):
    return minimize_with(by_scipy, Problem(seeds=problem.seeds, size=problem.matched))


def prepare_comparison(size, generator):
    problem = draw(size, generator)
    problems = {f"bowl {seed}": {"use": "own", "seed": seed} for seed in problem.seeds}
    write_experiment(
        "compare", model, optimizers=METHODS, problems=problems, budget=BUDGET, seeds=size
    )
    return problem


def compare(problem):
    import venule as vn

    problems = {f"bowl {seed}": model(seed) for seed in problem.seeds}
    runs = vn.compare(METHODS, problems=problems, budget=BUDGET, seeds=problem.size).runs
    return runs.reset_index().query("method in @METHODS")["value"].to_numpy()


def compare_in_a_loop(problem):
    from scipy import stats

    generator, searches = np.random.default_rng(0), (by_pycma, by_scipy, by_chance)
    functions = [landscape(seed) for seed in problem.seeds] * problem.size
    values = [[search(each, BUDGET, generator) for each in functions] for search in searches]
    stats.friedmanchisquare(*values)
    for pair in combinations(values, 2):
        stats.wilcoxon(*pair)
    return np.ravel(values[:2])


def error(problem, values):
    return np.mean(values)


MINIMIZE = Case(
    work=f"`auto` on each of {LANDSCAPES} cheap, rippled bowls in {DIMENSION} dimensions. The "
    "peers have the same evaluations, so the times are the optimizers' own. The last has as many "
    f"as it needs for our values, up to {MOST_EVALUATIONS:,}. There is no command",
    sizes=(500, 3000, 30_000),
    unit="evaluations",
    prepare=prepare_equal_value,
    ours=minimize,
    peers=(
        Peer("pycma", "cma", partial(minimize_with, by_pycma)),
        Peer("SciPy differential_evolution", "scipy", partial(minimize_with, by_scipy)),
        Peer("The same, to our values", "scipy", to_our_value),
    ),
    error=error,
    error_is="The mean of the lowest values found",
)
COMPARE = Case(
    work=f"CMA-ES, differential evolution and random search on those bowls, with {BUDGET:,} "
    "evaluations a run, and rank tests. Venule also keeps convergence and target-hit curves",
    sizes=(2, 3, 30),
    unit="seeds",
    prepare=prepare_comparison,
    ours=compare,
    command=RUN,
    peers=(Peer("pycma and SciPy", "cma", compare_in_a_loop, share=3),),
    error=error,
    error_is="The mean of the lowest values found, random search aside",
)
