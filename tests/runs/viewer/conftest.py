import shutil

import pytest

from tests.support.harnesses import play
from tests.support.models import compress, emit
from tests.support.pages import written


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    # Playwright's event loop stays running in this thread until the block ends, so the scope is kept small.
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


def is_a_page(request):
    return request.is_navigation_request() and request.url.startswith("file:")


@pytest.fixture
def visit(browser):
    """Opens a file offline. The test fails if the page logs an error, opens a dialog or asks for anything else."""
    problems, pages = [], []

    def open_page(path, fragment="", *, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        pages.append(page)
        page.set_default_timeout(10_000)
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.on("request", lambda request: is_a_page(request) or problems.append(request.url))
        page.goto(path.as_uri() + fragment)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not problems


@pytest.fixture(scope="session")
def eventful(tmp_path_factory):
    """Nested and adjacent summaries, parallel calls, a malformed reply, a clip, an overflow and the safety net."""
    turns = [*(emit(200, n) for n in range(3)), {"content": "I forget to act."}, [emit(90), emit(90, 1)], emit(200, 5)]
    turns += [emit(200, 6), compress(4, 4, "Four."), compress(5, 5, "Five."), compress(2, 5, "Two to five.", "Go on.")]
    turns += [emit(9000), *(emit(900, n) for n in range(6))]
    folder = tmp_path_factory.mktemp("eventful")
    outcome = play("mini", folder, turns, {"budget": 8000}, window=5000, tell_window=False)
    return outcome, written(outcome.run, folder)
