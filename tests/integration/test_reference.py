"""The API reference in headless Chromium, and the API against its own spec."""

import json
import shutil
import subprocess

import httpx
import jsonschema
import pytest
from harness import KEY
from playwright.sync_api import expect, sync_playwright

# The words that the browser has split between two lines.
BROKEN_WORDS = """() => [...document.querySelectorAll("body *")]
  .flatMap((cell) => [...cell.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE))
  .flatMap((node) => [...node.data.matchAll(/\\w+/g)].filter((word) => {
    const range = new Range();
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    return range.getClientRects().length > 1;
  })).map(String)"""


@pytest.fixture
def page(tacit):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 740})
        strays = []
        page.on("pageerror", lambda error: strays.append(error))
        page.on("request", lambda to: to.url.startswith(tacit.url) or strays.append(to.url))
        page.goto(f"{tacit.url}/docs")
        expect(page.locator("#types")).to_be_visible()
        yield page
        assert strays == []


def test_the_reference_lists_routes_and_types_on_a_narrow_screen(page):
    expect(page.locator("#reference")).to_contain_text("POST /v1/score/batch")
    expect(page.locator("#Assessment")).to_contain_text("last_step")
    assert "`" not in page.inner_text("main")
    assert page.evaluate(BROKEN_WORDS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_spec_describes_the_main_fields_in_jsons_words(page):
    for name in ["score", "threshold", "gate"]:
        row = page.locator("#Assessment tr", has=page.locator(f"td:first-child :text-is('{name}')"))
        expect(row.locator("td").last).not_to_be_empty()
    expect(page.locator("code:text-is('None')")).to_have_count(0)


def test_every_curl_command_works_as_shown(page):
    expect(page.locator("#authentication")).to_contain_text("export TACIT_API_KEY=")
    first, *others = page.locator(".curl").all_text_contents()
    assert "Authorization: Bearer $TACIT_API_KEY" in first
    for command in [first, *others]:
        subprocess.run(f"{command} --fail --silent", shell=True, check=True, timeout=60)


def test_the_example_answers_are_true_to_the_service(page, tacit):
    spec = httpx.get(f"{tacit.url}/openapi.json").json()
    schema = {"$ref": "#/components/schemas/Assessment", "components": spec["components"]}
    jsonschema.validate(json.loads(page.inner_text("#first-reply")), schema)
    refusal = httpx.post(f"{tacit.url}/v1/score", json=[]).json()
    assert json.loads(page.inner_text("#first-failure")) == refusal


@pytest.mark.parametrize("path", ["/docs#Gate", "/docs/#Gate"])
def test_a_link_to_a_type_scrolls_there(page, tacit, path):
    page.goto("about:blank")
    page.goto(tacit.url + path)
    expect(page.locator("#Gate h3")).to_be_in_viewport()


def test_a_spec_that_cannot_be_loaded_is_explained(page):
    page.route("**/openapi.json", lambda route: route.fulfill(status=502, body="<html>"))
    page.reload()
    expect(page.locator("#reference")).to_contain_text("could not be loaded")


def test_schemathesis_finds_no_fault_and_no_reply_outside_the_spec(tacit, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--header", f"x-api-key: {KEY}", "--seed=1", "--max-examples=40"]
    subprocess.run(
        ["schemathesis", "run", f"{tacit.url}/openapi.json", *options], cwd=tmp_path, check=True
    )
