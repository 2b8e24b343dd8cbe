"""The 1996 paper's four examples at 200 replicates on two workers, and example 1 again at sigma = 2."""

import time

from benchmarks.common import print_table
from lasso_cvx import studies


def study(number: int, sigma: float | None = None) -> studies.Study:
    scenario = studies.example(number, sigma)
    return studies.run(scenario, studies.paper_methods(scenario), 200, seed=0, n_jobs=2, progress=False)


def main() -> None:
    start = time.perf_counter()
    tables = {str(number): study(number).to_frame() for number in (1, 2, 3, 4)}
    seconds = time.perf_counter() - start
    tables["1 (σ = 2)"] = quieter = study(1, 2.0).to_frame()

    def cell(table, method: str, figure: str) -> str:
        if method not in table.index:
            return "not run"
        return f"{table.loc[method, figure]:.3g} ± {table.loc[method, f'{figure}_se']:.2g}"

    for figure in ("median_error", "zeros"):
        rows = [[name, *(cell(table, name, figure) for table in tables.values())] for name in quieter.index]
        print_table([figure.replace("_", " "), *tables], rows)
    rows = [[name, cell(quieter, name, "exact"), cell(quieter, name, "contains")] for name in quieter.index]
    print_table(["example 1 (σ = 2)", "exactly the true columns", "contains them"], rows)
    print(f"The four examples took {seconds:.0f} s, including the start of the workers.")


if __name__ == "__main__":
    main()
