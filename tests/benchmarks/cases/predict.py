"""Validating estimators on a simulated clinic, and applying a saved one to new patients."""

import numpy as np

from ..case import RUN, Case, Peer, Problem, write_experiment

NUMBERS = ["age", "weight", "height", "creatinine", "urea", "albumin"]
NOISE, TRAINING_ROWS = 5, 500
KEYS = {"data": "clinic.csv", "target": "gfr", "patient": "id", "repeats": 1}


def clinic(rows, generator):
    """A table with gaps and text, whose target is a random product of powers, and noise."""
    import pandas as pd

    powers = generator.normal(0, 0.5, len(NUMBERS))
    table = pd.DataFrame(generator.lognormal(4, 0.2, (rows, 6)).round(2), columns=NUMBERS)
    gfr = 90 * np.exp((np.log(table) - 4) @ powers) + generator.normal(0, NOISE, rows)
    table.loc[::50, "urea"] = np.nan
    table.insert(0, "id", [f"P{number:07d}" for number in range(rows)])
    return table.assign(sex=generator.choice(["F", "M"], rows), gfr=gfr.round(2))


def pipeline(*steps):
    from sklearn.compose import TransformedTargetRegressor, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    columns = make_column_transformer(
        (SimpleImputer(strategy="median"), NUMBERS), (OneHotEncoder(drop="if_binary"), ["sex"])
    )
    regressor = make_pipeline(columns, StandardScaler(), *steps)
    return TransformedTargetRegressor(regressor, transformer=StandardScaler())


def error(problem, predictions):
    return np.sqrt(np.mean((predictions - problem.gfr) ** 2)) / NOISE


def prepare_study(size, generator, estimator="svr"):
    table = clinic(size, generator)
    table.to_csv("clinic.csv", index=False)
    write_experiment("predict", estimators=[estimator], **KEYS)
    return Problem(gfr=table["gfr"].to_numpy())


def evaluate(problem):
    import venule as vn

    return vn.evaluate(["svr"], **KEYS).predictions["svr"].to_numpy()


def evaluate_with_scikit_learn(problem):
    import pandas as pd
    from sklearn.dummy import DummyRegressor
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.svm import SVR

    table, folds = pd.read_csv("clinic.csv"), KFold(5, shuffle=True, random_state=0)
    for estimator in DummyRegressor(), pipeline(LinearRegression()), pipeline(SVR()):
        held_out = cross_val_predict(estimator, table, table["gfr"], cv=folds)
        estimator.fit(table, table["gfr"])
    return held_out


def prepare_saved(size, generator):
    import joblib
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import RidgeCV

    import venule as vn

    table = clinic(TRAINING_ROWS + size, generator)
    known, new = table[:TRAINING_ROWS], table[TRAINING_ROWS:]
    new.drop(columns="gfr").to_csv("new.csv", index=False)
    vn.evaluate(["rbf-wasd"], **KEYS | {"data": known}, final="rbf-wasd").save("saved.skops")
    network = pipeline(Nystroem(gamma=0.02, random_state=0), RidgeCV(np.logspace(-5, 1, 13)))
    joblib.dump(network.fit(known, known["gfr"]), "saved.joblib")
    return Problem(gfr=new["gfr"].to_numpy())


def apply(problem):
    import venule as vn

    return vn.predict("saved.skops", "new.csv")["prediction"].to_numpy()


def apply_with_scikit_learn(problem):
    import joblib
    import pandas as pd

    return joblib.load("saved.joblib").predict(pd.read_csv("new.csv"))


STUDY = Case(
    work="Five folds and a final fit of SVR, a linear model and a constant, from a CSV file. "
    "Venule also gives intervals, paired tests, impact values and checks for leaks",
    sizes=(100, 400, 4000),
    unit="rows",
    prepare=prepare_study,
    ours=evaluate,
    command=RUN,
    peers=(Peer("scikit-learn", "sklearn", evaluate_with_scikit_learn),),
    error=error,
    error_is="SVR's held-out RMSE over the noise",
)
APPLY = Case(
    work="`venule predict` with a saved `rbf-wasd`, against a pickled pipeline with 100 Gaussians. "
    "Venule also checks the saved file and each row, and gives intervals. Only the command writes "
    "a table",
    sizes=(100, 100_000, 1_000_000),
    unit="rows",
    prepare=prepare_saved,
    ours=apply,
    command=("predict", "saved.skops", "new.csv", "--out", "predictions.csv", "--overwrite"),
    peers=(Peer("scikit-learn", "sklearn", apply_with_scikit_learn),),
    error=error,
    error_is="RMSE over the noise",
)
