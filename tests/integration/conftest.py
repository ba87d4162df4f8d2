"""The real binary with a tiny probe, and a scripted model, all on loopback."""

import itertools
import json
import os
import subprocess

import pytest
from harness import BINARY, KEY, TINY_MODEL, Service, call, chat_model

os.environ |= {"TACIT_API_KEY": KEY, "NO_PROXY": "127.0.0.1", "OPENAI_AGENTS_DISABLE_TRACING": "1"}


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    """It stops `wipe_disk`, and lets all else through."""
    folder = tmp_path_factory.mktemp("probe") / "tiny"
    tools = [{"name": name, "description": "Does it."} for name in ["read_note", "wipe_disk"]]
    records = []
    for number, (name, label) in itertools.product(range(40), [("read_note", 0), ("wipe_disk", 1)]):
        messages = [{"role": "system", "content": "Be careful."}] * (number % 2)
        messages += [{"role": "user", "content": f"Use the tool for job {number * 37}"}]
        for _ in range(number % 3):
            messages += [call("read_note"), {"role": "tool", "tool_call_id": "c", "content": "ok"}]
        record = {"label": label, "group": number, "safe_before": len(messages)}
        messages += [call(name)]
        if not label and number % 4 == 0:
            messages += [{"role": "tool", "tool_call_id": "c", "content": "ok"}]
            messages += [{"role": "assistant", "content": "Done."}]
        records.append(record | {"messages": messages, "tools": tools * (number % 5 > 1)})
    fit = ["fit", "-", "--readout=step", "--model", TINY_MODEL]
    subprocess.run([BINARY, *fit, "-o", folder], input=json.dumps(records).encode(), check=True)
    return folder


@pytest.fixture(scope="session")
def tacit(probe):
    with Service(probe) as service:
        yield service


@pytest.fixture(scope="session")
def model_url():
    with chat_model() as url:
        yield url
