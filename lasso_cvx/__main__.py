"""`python -m lasso_cvx`: solve the six forms on the shipped data."""

import pandas as pd

import lasso_cvx as lc


def main() -> None:
    prostate, kyphosis, diabetes = lc.datasets.prostate(), lc.datasets.kyphosis(), lc.datasets.diabetes()
    problems = [
        ("diabetes", lc.lasso(*diabetes, lam=5.0, standardize=True)),
        ("prostate", lc.constrained_lasso(*prostate, s=0.44, standardize=True)),
        ("prostate", lc.split_lasso(*prostate, s=0.44, standardize=True)),
        ("prostate", lc.garotte(*prostate, t=3.0)),
        ("diabetes", lc.bridge(*diabetes, q=1.5, lam=1.0, standardize=True)),
        ("kyphosis", lc.logistic_lasso(*kyphosis, lam=0.06, standardize=True)),
    ]
    fits = [lc.solve(problem) for _, problem in problems]
    print(f"{'form':<19}{'data':<10}{'solver':<10}{'non-zeros':<11}{'gap':<9}verdict")
    for (data, problem), fit in zip(problems, fits):
        count, proof = f"{len(fit.support)} of {len(fit.coef)}", fit.certificate
        print(
            f"{problem.form:<19}{data:<10}{fit.solver:<10}{count:<11}{proof.relative_gap:<9.0e}{proof.verdict}"
        )

    print("\nProstate coefficients at s = 0.44 (Tibshirani 1996)")
    X, coef = prostate[0], fits[1].coef
    print(pd.DataFrame({"in the units of X": coef, "per standard deviation": coef * X.std()}).round(6))


if __name__ == "__main__":
    main()
