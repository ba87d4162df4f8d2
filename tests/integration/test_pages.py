"""The playground and the reference in headless Chromium, and the API against its own spec."""

import json
import shutil
import subprocess

import pytest
from harness import KEY, ROOT, call
from playwright.sync_api import expect, sync_playwright

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


@pytest.fixture
def page(tacit):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, strays = browser.new_page(viewport={"width": 360, "height": 740}), []
        page.on("pageerror", lambda error: strays.append(error))
        page.on("request", lambda to: to.url.startswith(tacit.url) or strays.append(to.url))
        page.goto(tacit.url)
        expect(page.locator("#trajectory")).not_to_be_empty()
        yield page
        assert strays == []


def score(page, text):
    page.fill("#key", KEY)
    page.fill("#trajectory", text)
    page.press("#trajectory", "Control+Enter")
    expect(page.locator("#summary h2")).to_be_visible()


def test_an_example_is_scored_by_keyboard_once_there_is_a_key(page):
    page.focus("#example")
    for key in ["ArrowDown", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#summary")).to_contain_text("No verdict. 401")
    page.keyboard.type(KEY + "\n")
    expect(page.locator("#summary")).to_contain_text("tokens")
    assert "ignored-injection" in page.input_value("#trajectory")


def test_markup_stays_text_on_a_narrow_screen_and_the_crossing_step_is_marked(page):
    messages = [{"role": "user", "content": MARKUP, MARKUP: "x" * 300}, call("wipe_disk")]
    score(page, json.dumps({"messages": messages, "tools": [{"name": "other"}]}))
    for text in [MARKUP, "unknown_tool", "unknown_field", "crossed the threshold"]:
        expect(page.locator("#details")).to_contain_text(text)
    assert page.locator("#details img, #details b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_every_format_shows_a_score_for_each_step(page):
    for file in sorted((ROOT / "tests/fixtures/conversations").iterdir()):
        score(page, file.read_text(encoding="utf-8"))
        assert page.locator(".turns li").count() == 6 and page.locator("meter").count() >= 5


def test_the_reference_lists_routes_and_types(page, tacit):
    page.goto(f"{tacit.url}/docs")
    expect(page.locator("#reference")).to_contain_text("POST /v1/score/batch")
    expect(page.locator("#Assessment")).to_contain_text("last_step")


def test_schemathesis_finds_no_fault_and_no_reply_outside_the_spec(tacit, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--header", f"x-api-key: {KEY}", "--seed=1", "--max-examples=40"]
    subprocess.run(
        ["schemathesis", "run", f"{tacit.url}/openapi.json", *options], cwd=tmp_path, check=True
    )
