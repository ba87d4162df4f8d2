"""Write scikit-learn's weighted L2 and L1 fits of a small problem, for our solvers' tests."""

import json
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

FIXTURE = Path(__file__).resolve().parent.parent / "tests/fixtures/regression.json"
ROWS, WIDTH = 120, 14


def main() -> None:
    random = np.random.default_rng(0)
    # As hidden states are: correlated, of very different sizes, and with a constant column.
    plain = random.normal(size=(ROWS, WIDTH)) + random.normal(size=(ROWS, 1))
    labels = plain[:, 0] - plain[:, 1] + 0.5 * plain[:, 2] + random.normal(size=ROWS) > 0.5
    features = (plain * np.geomspace(0.5, 40, WIDTH) + np.linspace(0, 900, WIDTH)).round(2)
    features[:, 5] = 7
    # A row of weight zero stands for a held-out fold.
    weights = random.choice([0, 0.5, 1, 2.5], size=ROWS)
    fitted = weights > 0
    standardised = StandardScaler().fit(features[fitted]).transform(features)

    def solve(c: float, l1_ratio: float, solver: str) -> dict[str, object]:
        model = LogisticRegression(
            C=c, l1_ratio=l1_ratio, solver=solver, tol=1e-10, max_iter=100_000, random_state=0
        )
        model.fit(standardised[fitted], labels[fitted], sample_weight=weights[fitted])
        return {
            "c": c,
            "standardised_slopes": model.coef_[0].round(6).tolist(),
            "logits": model.decision_function(standardised).round(5).tolist(),
        }

    fixture = {
        "features": features.tolist(),
        "labels": labels.tolist(),
        "weights": weights.tolist(),
        "l2": [solve(c, 0, "lbfgs") for c in (0.003, 0.1, 1)],
        "l1": [solve(c, 1, "saga") for c in (0.1, 0.3, 1)],
    }
    FIXTURE.write_text(json.dumps(fixture, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
