"""Problems that the stress run found hard, stored whole so that they outlive changes to its generator.

To keep another:

    checks.case.save(CASES | {"its kind: 1": checks.stress_cases.case(seed)}, FILE)
"""

from pathlib import Path

import lasso_cvx as lc
from checks.case import load

FILE = Path(__file__).with_suffix(".jsonl")
CASES = load(FILE)


def named(*kinds):
    """The names of the cases of these kinds."""
    names = [name for name in CASES if name.partition(":")[0] in kinds]
    assert len({name.partition(":")[0] for name in names}) == len(kinds), "a kind has no case"
    return names


def solved(name):
    case = CASES[name]
    return case, lc.solve(case.build(), case.traits["solver"])
