"""Each operator of MathML, through both readers and the compiler, against Python's own."""

import math
import pickle

import numpy as np

from . import files as f

POINTS = np.array([0, 0.2, 0.45, 0.7])
SMALL, LARGE, SIGNED = ("plus", "t", 0.1), ("plus", "t", 1.5), ("minus", ("times", 9, "t"), 3.5)
RECIPROCALS = {"sec": "cos", "csc": "sin", "cot": "tan"}

SHARED = [
    (("minus", "t"), lambda t: -t),
    (("minus", 2, "t"), lambda t: 2 - t),
    (("times", 2, "t", "t", 3), lambda t: 6 * t * t),
    (("divide", "t", 4), lambda t: t / 4),
    (("power", LARGE, "t"), lambda t: (t + 1.5) ** t),
    (("root", LARGE), lambda t: math.sqrt(t + 1.5)),
    (("root", ("degree", 3), LARGE), lambda t: math.cbrt(t + 1.5)),
    (("log", LARGE), lambda t: math.log10(t + 1.5)),
    (("log", ("logbase", 2), LARGE), lambda t: math.log2(t + 1.5)),
    (("ln", LARGE), lambda t: math.log(t + 1.5)),
    (("exp", "t"), math.exp),
    (("abs", SIGNED), lambda t: abs(9 * t - 3.5)),
    (("floor", SIGNED), lambda t: math.floor(9 * t - 3.5)),
    (("ceiling", SIGNED), lambda t: math.ceil(9 * t - 3.5)),
    (("rem", SIGNED, 2), lambda t: math.fmod(9 * t - 3.5, 2)),
    (("min", "t", 0.3, 0.5), lambda t: min(t, 0.3)),
    (("max", "t", 0.3, 0.1), lambda t: max(t, 0.3)),
    (("times", "<pi/>", "<exponentiale/>", "t"), lambda t: math.pi * math.e * t),
    (("arcsinh", SIGNED), lambda t: math.asinh(9 * t - 3.5)),
    (("arccosh", LARGE), lambda t: math.acosh(t + 1.5)),
    (("arcsech", SMALL), lambda t: math.acosh(1 / (t + 0.1))),
    (
        (
            "piecewise",
            ("piece", 1, ("lt", "t", 0.1)),
            ("piece", 2, ("and", ("leq", "t", 0.3), ("neq", "t", 5))),
            ("piece", 3, ("not", ("or", ("geq", "t", 0.6), "<false/>"))),
            ("otherwise", 4),
        ),
        lambda t: 1 + (t > 0.1) + (t > 0.3) + (t > 0.6),
    ),
    (
        ("piecewise", ("piece", 1, ("xor", ("gt", "t", 0.1), ("gt", "t", 0.6))), ("otherwise", 0)),
        lambda t: 0.1 < t < 0.6,
    ),
]
for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    SHARED.append(((name, "t"), getattr(math, name)))
for name in ("sin", "cos", "tan", "tanh"):
    SHARED.append(((f"arc{name}", SMALL), lambda t, n=name: getattr(math, f"a{n}")(t + 0.1)))
for name, of in (*RECIPROCALS.items(), *((f"{a}h", f"{b}h") for a, b in RECIPROCALS.items())):
    SHARED.append(((name, LARGE), lambda t, n=of: 1 / getattr(math, n)(t + 1.5)))
    if name != "sech":
        SHARED.append(
            ((f"arc{name}", LARGE), lambda t, n=of: getattr(math, f"a{n}")(1 / (t + 1.5)))
        )

SBML_ONLY = [
    (("quotient", SIGNED, 2), lambda t: int((9 * t - 3.5) / 2)),
    (
        ("factorial", ("ceiling", ("times", 3, LARGE))),
        lambda t: math.factorial(math.ceil(3 * t + 4.5)),
    ),
    (("lt", 0.1, "t", 0.5), lambda t: 0.1 < t < 0.5),
    (("implies", ("gt", "t", 0.1), ("gt", "t", 0.6)), lambda t: t < 0.1 or t > 0.6),
    (("plus", "<true/>", "<true/>", ("gt", "t", 0.3)), lambda t: 2 + (t > 0.3)),
    (("plus", ("times",), ("plus",), "t"), lambda t: 1 + t),
    (("divide", f.csymbol("avogadro"), 1e23), lambda t: 6.02214179),
    (
        ("plus", '<cn type="rational">1<sep/>4</cn>', '<cn type="e-notation">2<sep/>-1</cn>'),
        lambda t: 0.45,
    ),
]


def check(model, names, cases):
    found = f.course(model, *names, times=POINTS)
    for values, (tree, function) in zip(found, cases, strict=True):
        expected = [function(t) for t in POINTS.tolist()]
        np.testing.assert_allclose(values, expected, rtol=1e-8, atol=1e-10, err_msg=str(tree))


def test_sbml_operators(tmp_path):
    cases = SHARED + SBML_ONLY
    names = [f"y{i}" for i in range(len(cases))]
    rules = [f.rule("assignment", name, tree) for name, (tree, _) in zip(names, cases, strict=True)]
    declared = [f.parameter(name, constant=False) for name in ("t", *names)]
    check(f.sbml(tmp_path, *declared, *rules, f.rule("assignment", "t", f.TIME)), names, cases)


def test_cellml_operators(tmp_path):
    names = [f"y{i}" for i in range(len(SHARED))]
    variables = [f.variable("t"), f.variable("x", 0), *map(f.variable, names)]
    equations = [(name, tree) for name, (tree, _) in zip(names, SHARED, strict=True)]
    model = f.cellml(tmp_path, f.component("c", variables, (f.rate("x"), 1), *equations))
    check(model, [f"c.{name}" for name in names], SHARED)


def test_a_long_sum_needs_no_recursion(tmp_path):
    total = f.rule("assignment", "y", ("plus", *["k"] * 1500))
    model = f.sbml(tmp_path, f.parameter("k", 2), f.parameter("y", constant=False), total)
    f.assert_close(f.course(pickle.loads(pickle.dumps(model)), "y"), 3000)
