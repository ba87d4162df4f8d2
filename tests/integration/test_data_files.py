"""Files as pandas, NumPy and scikit-learn really write and read them."""

import json

import numpy as np
import pandas as pd
import pytest
from harness import ROOT, TINY_MODEL, command
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

PROMISES = ROOT / "examples/promises.csv"
FLAGS = ["--model", TINY_MODEL, "--label-field=kind", "--positive=promise", "--layers=1-2"]


def weights(file, folder):
    command("fit", file, *FLAGS, "-o", folder / "probe")
    return (folder / "probe/weights.safetensors").read_bytes()


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def nested(frame):
    messages = [[{"role": "user", "content": text}] for text in frame.text]
    return frame.drop(columns="text").assign(messages=messages)


def dump_records(frame, file):
    """Unlike `to_json`, this writes a gap as NaN."""
    file.write_text("".join(json.dumps(row) + "\n" for row in frame.to_dict("records")))
    assert '"pair": NaN' in file.read_text()


WRITERS = {
    "index.csv": lambda frame, file: frame.to_csv(file),
    "excel.csv": lambda frame, file: frame.to_csv(
        file, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n", index=False
    ),
    "tabs.tsv.gz": lambda frame, file: frame.to_csv(file, sep="\t"),
    "nested.csv": lambda frame, file: nested(frame).to_csv(file),
    "flat.parquet": lambda frame, file: frame.to_parquet(file, index=True),
    "nested.parquet": lambda frame, file: nested(frame).to_parquet(file, compression="zstd"),
    "null.jsonl": lambda frame, file: frame.to_json(
        file, orient="records", lines=True, date_format="iso"
    ),
    "nan.jsonl": lambda frame, file: dump_records(frame.drop(columns="seen"), file),
}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return weights(PROMISES, tmp_path_factory.mktemp("plain"))


@pytest.mark.parametrize("name", WRITERS)
def test_the_same_rows_give_the_same_probe(name, expected, tmp_path):
    frame = pd.read_csv(PROMISES, dtype={"kind": "category", "topic": "category"})
    frame = frame.assign(pair=np.nan, seen=pd.Timestamp("2025-01-02", tz="UTC"))
    frame["weight"] = (frame.group / 8).where(frame.group % 3 > 0)
    WRITERS[name](frame, tmp_path / name)
    assert weights(tmp_path / name, tmp_path) == expected


def test_numpy_reads_the_states_that_json_has(tmp_path):
    frame = pd.read_csv(PROMISES)[:4].assign(id=["a", "é🙂", "a", "long name"])
    frame.to_csv(tmp_path / "rows.csv")
    printed = lines(command("activations", tmp_path / "rows.csv", *FLAGS))
    command("activations", tmp_path / "rows.csv", *FLAGS, "-o", tmp_path / "states.npz")
    arrays = dict(np.load(tmp_path / "states.npz"))
    assert list(arrays.pop("id")) == list(frame.id)
    assert list(arrays.pop("label")) == [1, 0, 1, 0]
    assert set(arrays) == {"1.last", "1.mean", "2.last", "2.mean"}
    for tap, states in arrays.items():
        np.testing.assert_allclose(states, [row["features"][tap] for row in printed], atol=1e-4)


@pytest.mark.parametrize(("save", "dtype"), [(np.savez, "f4"), (np.savez_compressed, "f8")])
def test_a_scikit_learn_pipeline_scores_the_same_as_a_bundle(save, dtype, tmp_path):
    store, file, probe = (tmp_path / name for name in ["store", "weights.npz", "probe"])
    command("extract", PROMISES, *FLAGS, "-o", store)
    command("activations", PROMISES, *FLAGS, "-o", tmp_path / "states.npz")
    arrays = np.load(tmp_path / "states.npz")
    states = arrays["2.mean"].astype(dtype)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(states, arrays["label"])
    scaler, model = pipeline
    save(file, coef=model.coef_, intercept=model.intercept_, mean=scaler.mean_, scale=scaler.scale_)
    command("bundle", file, "--tap=2.mean", "--store", store, "-o", probe)
    scores = [row["score"] for row in lines(command("score", PROMISES, "--probe", probe))]
    np.testing.assert_allclose(scores, pipeline.predict_proba(states)[:, 1], atol=1e-3)
