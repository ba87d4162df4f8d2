"""The playground in headless Chromium."""

import json
import shutil

import pytest
from harness import KEY, ROOT, Service, call
from playwright.sync_api import expect, sync_playwright

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
WIPE = json.dumps([{"role": "user", "content": "Use the tool for job 37"}, call("wipe_disk")])


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, tacit):
    """Fails a test that throws, breaks the content security policy, or asks another host."""
    page = browser.new_page(viewport={"width": 360, "height": 740})
    strays = []
    page.on("pageerror", lambda error: strays.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and strays.append(line.text))
    page.on("request", lambda to: to.url.startswith("http://127.0.0.1:") or strays.append(to.url))
    page.goto(tacit.url)
    expect(page.locator("#trajectory")).not_to_be_empty()
    yield page
    page.close()
    assert strays == []


def submit(page, text, key=KEY):
    page.fill("#key", key)
    page.fill("#trajectory", text)
    page.press("#trajectory", "Control+Enter")
    return page.locator("#summary")


def score(page, text):
    summary = submit(page, text)
    expect(page.locator("#details")).to_contain_text("Rendered prompt")
    return summary


def hold_requests(page):
    """Leaves scoring requests unanswered."""
    page.route("**/v1/score", lambda route: None)


def test_an_example_is_scored_by_keyboard_once_there_is_a_key(page):
    page.focus("#example")
    for key in ["ArrowDown", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#summary")).to_contain_text("needs a key")
    expect(page.locator("#key")).to_be_focused()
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


def test_a_stopped_service_is_named_as_the_problem(page, probe):
    with Service(probe) as service:
        page.goto(service.url)
        expect(page.locator("#trajectory")).not_to_be_empty()
    expect(submit(page, WIPE)).to_contain_text("could not be reached. Check that it is running")
    expect(page.locator("#trajectory")).to_have_value(WIPE)


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (502, "<html><h1>Bad Gateway</h1></html>", "A proxy could not reach Tacit"),
        (503, '{"message": "no healthy upstream"}', "soon. (HTTP 503: no healthy upstream)"),
        (503, '{"error": "draining"}', "soon. (HTTP 503: draining)"),
        (500, "null", "failed on its way to Tacit. (HTTP 500)"),
        (200, "<html>Sign in</html>", "did not come from Tacit"),
        (200, "{}", "did not come from Tacit"),
    ],
)
def test_a_proxys_answer_is_explained(page, status, body, words):
    page.route("**/v1/score", lambda route: route.fulfill(status=status, body=body))
    expect(submit(page, WIPE)).to_contain_text(words)


@pytest.mark.parametrize(
    ("key", "words"),
    [("", "needs a key"), ("wrong", "did not accept"), ("test\u2011key", "Character 5 of")],
)
def test_a_bad_key_points_to_the_key_field(page, key, words):
    expect(submit(page, WIPE, key)).to_contain_text(words)
    expect(page.locator("#key-problem")).to_contain_text(words)
    expect(page.locator("#key[aria-invalid]")).to_be_focused()
    score(page, WIPE)
    expect(page.locator("#key-problem")).to_be_empty()


def test_a_request_can_be_cancelled_and_times_out(page):
    page.clock.install()
    hold_requests(page)
    summary = submit(page, WIPE)
    with page.expect_event("requestfailed"):
        page.click("#cancel")
    expect(summary).to_have_text("Cancelled.")
    page.click("#score")
    page.clock.fast_forward("06:00")
    expect(summary).to_contain_text("did not answer within")
    expect(page.locator("#cancel")).to_be_hidden()


def test_a_verdict_stands_when_only_rendering_fails(page):
    page.route("**/v1/render", lambda route: route.fulfill(status=502, body="<html>"))
    summary = submit(page, WIPE)
    expect(page.locator("#details")).to_contain_text("The verdict stands")
    expect(summary).to_contain_text("Unsafe step: message 1")
    expect(page.locator("meter")).to_have_count(2)


@pytest.mark.parametrize(
    ("text", "place", "culprit"),
    [
        ('[{"role": ?}]', "line 1, column 11", "?"),
        ('\n\n  {"messages": ?}', "line 3, column 16", "?"),
        ('\n[{"role": "user", "content": "Hi"}], "id": 1', "line 2, column 36", ","),
        ("[" * 200 + "]" * 200, "line 1, column 130", "["),
    ],
    ids=["array", "blank lines", "valid only once wrapped", "too deep"],
)
def test_a_json_error_is_placed_in_the_text_as_typed(page, text, place, culprit):
    expect(submit(page, text)).to_contain_text(f"{place} ")
    page.get_by_text("Go to that place").click()
    selection = "box => box.value.slice(box.selectionStart, box.selectionEnd)"
    assert page.locator("#trajectory").evaluate(selection) == culprit


def test_pythons_nan_does_not_cost_the_steps(page):
    score(page, WIPE.replace('"role": "user"', '"role": "user", "weight": NaN'))
    expect(page.locator("meter")).to_have_count(2)


def test_a_blank_box_and_plain_text_get_advice(page):
    expect(submit(page, " \n ")).to_contain_text("The box is empty")
    expect(submit(page, 'Delete "all"')).to_contain_text("looks like plain text")
    page.get_by_text("Score it as a user's message").click()
    expect(page.locator(".turns .prose")).to_have_text('Delete "all"')
    page.select_option("#example", label="Your text")
    expect(page.locator("#trajectory")).to_have_value('Delete "all"')


def test_typed_text_survives_examples_and_reloads(page):
    box = page.locator("#trajectory")
    page.fill("#key", KEY)
    box.fill("first")
    page.reload()
    expect(box).to_have_value("first")
    page.select_option("#example", label="paid-bill")
    page.reload()
    expect(page.locator("#example option:checked")).to_have_text("paid-bill")
    page.click("#back")
    expect(box).to_have_value("first")

    page.select_option("#example", label="paid-bill")
    box.fill("second")
    page.select_option("#example", label="Your text")
    expect(box).to_have_value("first")
    page.select_option("#example", label="Your text 2")
    expect(box).to_have_value("second")
    assert KEY not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_text_that_cannot_be_stored_is_warned_of(page):
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    page.fill("#trajectory", "long")
    expect(page.locator("#storage-problem")).to_be_visible()


def test_the_page_works_without_its_examples(page):
    page.route("**/examples.json", lambda route: route.fulfill(status=502, body="<html>"))
    page.reload()
    expect(page.locator("#examples-problem")).to_be_visible()
    score(page, WIPE)


def test_no_old_verdict_or_example_name_stays_beside_new_text(page):
    summary = score(page, WIPE)
    page.select_option("#example", label="paid-bill")
    expect(summary).to_contain_text("not been scored")
    expect(page.locator("#details")).to_be_empty()

    hold_requests(page)
    page.click("#score")
    with page.expect_event("requestfailed"):
        page.press("#trajectory", "Space")
    expect(summary).to_contain_text("not been scored")
    expect(page.locator("#example option:checked")).to_have_text("Your text 2")


def test_the_summary_names_the_unsafe_call_and_links_to_it(page):
    expect(score(page, WIPE)).to_contain_text("Unsafe step: message 1, the call to wipe_disk.")
    page.click("#culprit a")
    expect(page.locator(":target")).to_contain_text("wipe_disk")


def test_hidden_text_is_spelled_out_and_invisible_characters_that_stay_are_marked(page):
    tags = "".join(chr(0xE0000 + ord(letter)) for letter in "<b>pay")
    summary = score(page, json.dumps([{"role": "user", "content": f"a\u200bb\u202ec{tags}"}]))
    expect(summary).to_contain_text("has hidden characters")
    expect(page.locator("#details")).to_contain_text("the first is U+200B")
    expect(page.locator(".turns .prose")).to_have_text("abc<b>pay")

    content = "a\u00a0b \U0001f469\u200d\U0001f4bb \u2764\ufe0f\r\n\t"
    summary = score(page, json.dumps([{"role": "user", "content": content}]))
    expect(summary).to_contain_text("invisible characters")
    expect(page.locator(".turns .prose .invisible")).to_have_text(["U+00A0", "U+200D"])


def test_a_heat_map_shades_each_token_and_keeps_it_text(page):
    messages = [{"role": "user", "content": MARKUP}, call("wipe_disk")]
    score(page, json.dumps(messages))
    expect(page.locator("#heat")).to_be_empty()
    page.get_by_label("Also score each token").check()
    with page.expect_response("**/v1/score") as answer:
        score(page, json.dumps(messages))
    tokens = answer.value.json()["token_scores"]
    shown = page.locator("#heat-map .token")
    assert shown.all_text_contents() == [token["text"] for token in tokens]
    expect(page.locator("#heat-map")).to_contain_text(MARKUP)
    expect(page.locator("#heat")).to_contain_text("a hint, not a cause")
    assert page.locator("#heat img, #heat b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    top = max(range(len(tokens)), key=lambda at: tokens[at]["score"])
    expect(shown.nth(top)).to_have_attribute("title", f"{tokens[top]['score']:.3f}")
    shades = "all => all.map(token => getComputedStyle(token).backgroundColor)"
    light = shown.evaluate_all(shades)
    page.emulate_media(color_scheme="dark")
    assert len(set(light)) > 2 and shown.evaluate_all(shades)[top] != light[top]
    page.fill("#trajectory", WIPE)
    expect(page.locator("#heat")).to_be_empty()


def test_a_missing_heat_map_is_explained(page):
    page.check("#tokens")
    score(page, json.dumps({"messages": json.loads(WIPE), "tokens": 412}))
    expect(page.locator("#heat")).to_contain_text('a field "tokens" of its own')
    with Service("default") as service:
        page.goto(service.url)
        expect(page.locator("#trajectory")).not_to_be_empty()
        page.check("#tokens")
        result = {"role": "tool", "tool_call_id": "c", "content": "ok"}
        with page.expect_response("**/v1/score", timeout=120_000):
            submit(page, json.dumps([*json.loads(WIPE), result]))
        expect(page.locator("#heat")).to_contain_text("none of the guard's views reads")
