"""Drives the page in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from studio.serving import DEADLINE, RATE

STEP_MS = 1000 // RATE
REST_MS = 2200  # long enough to end an episode


@contextmanager
def chromium():
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, studio, **options):
    """The page's clock runs only when told to, so a busy machine cannot break up a drag."""
    context = browser.new_context(**{"viewport": {"width": 1200, "height": 760}} | options)
    context.set_default_timeout(1000 * DEADLINE)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("request", lambda x: x.url.startswith(studio.url) or faults.append(x.url))
    page.clock.install(time=0)
    page.goto(studio.url)
    page.clock.pause_at(3600)
    wait_for(page, "#notice", "Type a name")
    yield page
    assert not faults
    context.close()


def wait_for(page, selector, text=None):
    page.locator(selector, has_text=text).first.wait_for()


def final_labels(page, count):
    """Oldest first, once there are that many."""
    labels = page.locator("#actions .final strong")
    labels.nth(count - 1).wait_for()
    return labels.all_inner_texts()[::-1]


def on_screen(page, path):
    """Metres to the window's pixels."""
    script = "() => { const m = field.getScreenCTM(); return [m.a, m.e, m.f] }"
    scale, left, top = page.evaluate(script)
    return [(left + scale * 1000 * x, top + scale * (500 - 1000 * y)) for x, y in path]


def drag(page, path, *, rest=True):
    first, *others = on_screen(page, path)
    page.mouse.move(*first)
    page.mouse.down()
    for point in others:
        page.mouse.move(*point)
        page.clock.run_for(STEP_MS)
    page.mouse.up()
    if rest:
        page.clock.run_for(REST_MS)
