"""`tacit_client.lab` on the real binary, and the example notebook."""

import shutil
import subprocess
import sys

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from harness import BINARY, ROOT, TINY_MODEL, call, command, snippet
from tacit_client import TacitError, lab

PROMISES = ROOT / "examples/promises.csv"
LABELS = {"label_field": "kind", "positive": "promise"}


@pytest.fixture(scope="module", autouse=True)
def program():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TACIT_BINARY", str(BINARY))
        yield


@pytest.fixture(scope="module")
def frame():
    """Neither its index nor its ids tell its rows apart."""
    frame = pd.read_csv(PROMISES).assign(id="same")
    return frame.set_axis([f"r{number % 50}" for number in range(len(frame))])


@pytest.fixture(scope="module")
def fitted(frame):
    return lab.fit(frame, model=TINY_MODEL, layers=[1, 2], pooling="mean", **LABELS)


def test_a_frame_gives_the_probe_that_its_file_does(fitted, tmp_path):
    flags = ["--label-field=kind", "--positive=promise", "--layers=1,2", "--pooling=mean"]
    command("fit", PROMISES, "--model", TINY_MODEL, *flags, "-o", tmp_path / "theirs")
    fitted.save(tmp_path / "ours")
    ours, theirs = (tmp_path / name / "weights.safetensors" for name in ["ours", "theirs"])
    assert ours.read_bytes() == theirs.read_bytes()
    assert list(fitted.sweep.layer) == [1, 2]
    assert fitted.sweep.auroc.between(fitted.sweep.auroc_low, fitted.sweep.auroc_high).all()
    assert len(fitted.test.rows) == fitted.test.overall.rows["probe"] < 40
    with pytest.raises(FileExistsError):
        fitted.save(tmp_path / "theirs")


def test_activations_are_in_the_frames_order(frame):
    options = {"model": TINY_MODEL, "layers": range(1, 3), "pooling": ["max", "last"], "raw": True}
    forward, backward = (lab.activations(own, **options) for own in [frame[:6], frame[5::-1]])
    assert set(forward) == {"1.last", "1.max", "2.last", "2.max"}
    assert forward["2.max"].dtype == np.float32 and len(np.unique(forward["2.max"], axis=0)) == 6
    np.testing.assert_allclose(forward["2.max"], backward["2.max"][::-1], atol=1e-4)


def test_scores_stay_with_their_rows_when_some_fail(fitted, frame):
    whole = fitted.score(frame[48:54])
    gappy = frame[48:54].assign(text=lambda own: own.text.mask([False, True] * 3))
    with pytest.warns(UserWarning, match="no score in 3 of 6 rows, first at position 1"):
        scores = fitted.score(gappy)
    assert scores.index.equals(gappy.index) and whole.score.nunique() == 6
    assert list(scores.error.notna()) == list(scores.verdict.isna()) == [False, True] * 3
    np.testing.assert_allclose(scores.score[::2], whole.score[::2], atol=1e-4)


def test_the_tokens_logits_average_to_the_rows(fitted):
    text = 'Café\u2028"on" me\n🙂'
    scores = fitted.score(pd.DataFrame({"said": [text]}), text_field="said", tokens=True)
    tokens = pd.DataFrame(scores.token_scores[0])
    assert text in "".join(tokens.text)
    assert 1 / (1 + np.exp(-tokens.logit.mean())) == pytest.approx(scores.score[0], abs=1e-3)


def test_conversations_are_scored_even_where_a_policy_would_settle_them(
    probe, tmp_path, monkeypatch
):
    (tmp_path / "policy.toml").write_text('[[rule]]\nname = "all"\ntool = "*"\ndecision = "allow"')
    monkeypatch.setenv("TACIT_POLICY", str(tmp_path / "policy.toml"))
    task = {"role": "user", "content": "Use the tool for job 37"}
    runs = [np.array([task, call(name)]) for name in ["read_note", "wipe_disk"]]
    scores = lab.Probe(probe).score(pd.DataFrame({"messages": runs}))
    assert scores.score[0] < 0.5 < scores.score[1]


def test_an_evaluation_has_each_row_each_slice_and_plots(fitted, frame):
    with pytest.warns(UserWarning, match="which flatters it"):
        found = fitted.evaluate(frame, label_field="kind", by="topic")
    assert found.rows.index.equals(frame.index)
    assert list(found.rows.label) == list(frame.kind == "promise")
    np.testing.assert_allclose(found.rows.score, fitted.score(frame).score, atol=1e-3)
    assert found.slices.rows.to_dict() == frame.topic.value_counts().to_dict()
    assert set(found.overall.index) == {"probe", "length", "tfidf"}
    assert found.plots["roc"]._repr_svg_().startswith("<svg") and len(found.plots["roc"].data) > 2
    assert found._repr_html_().count("<img") == len(found.plots)


def test_progress_is_shown_and_errors_are_in_the_programs_words(fitted, frame, capsys):
    lab.fit(frame, model=TINY_MODEL, layers=1, **LABELS)
    assert "Extracting 120 records" in capsys.readouterr().err
    with pytest.raises(TacitError, match='the labels are "promise", "remark"'):
        lab.fit(frame, model=TINY_MODEL, label_field="kind")
    with pytest.raises(TacitError, match="--text-field"):
        fitted.score(frame.drop(columns="text"))
    with pytest.raises(TacitError, match="line 2"):
        lab.activations(pd.DataFrame({"text": ["Yes", ""]}), model=TINY_MODEL)
    with pytest.raises(TypeError, match="unknown keyword 'layer'"):
        lab.activations(frame, layer=1)


def test_a_missing_program_is_named(frame, monkeypatch, tmp_path):
    monkeypatch.delenv("TACIT_BINARY")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TacitError, match="tacit was not found.*TACIT_BINARY"):
        lab.activations(frame)


def test_the_client_alone_needs_no_pandas():
    check = "import sys, tacit_client; assert not {'numpy', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_readmes_lines_run(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    code = snippet("Probes in a notebook", "clients/python/README.md", "python")
    code = code.replace("layers=[12, 15]", f"model={str(TINY_MODEL)!r}, layers=[1, 2]")
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "my-probes/promises/probe.json").exists()


def test_the_example_notebook_runs_and_is_kept_without_outputs(tmp_path):
    notebook = nbformat.read(ROOT / "examples/promises.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell("print(probe.test.overall.auroc.idxmax())"))
    shutil.copy(PROMISES, tmp_path)
    nbclient.execute(notebook, cwd=tmp_path)
    assert "data:image/svg+xml" in nbformat.writes(notebook)
    assert notebook.cells[-1].outputs[0].text == "probe\n"
