import re

import pytest

from tests.support.pages import SHOWN_MESSAGES

OVERLAPS = """() => {
    const parts = "h1, h2, h3, p, dt, dd, button, select, input, nav a, summary > *, .top > *, .body, .hits code, text";
    const boxes = [...document.querySelectorAll(parts)]
        .filter((one) => one.checkVisibility())
        .map((one) => [one, one.getBoundingClientRect()]);
    const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]) > 1;
    return boxes.flatMap(([one, a], at) => boxes.slice(at + 1)
        .filter(([other, b]) => !one.contains(other) && shared(a, b, "left", "right") && shared(a, b, "top", "bottom"))
        .map(([other]) => [one.outerHTML.slice(0, 80), other.outerHTML.slice(0, 80)]));
}"""


@pytest.mark.parametrize("fragment", ["#call=10", "#compression=3", "#call=999", "#nonsense", "#find=emit"])
def test_on_a_phone_nothing_overlaps_or_scrolls_sideways(eventful, visit, fragment):
    page = visit(eventful[1], fragment, width=340)
    page.evaluate(SHOWN_MESSAGES)
    assert page.locator("#panel .row, .hits li").count() > 0
    assert page.evaluate(OVERLAPS) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_page_follows_the_colour_scheme(eventful, visit):
    pages = [visit(eventful[1], color_scheme=scheme) for scheme in ("light", "dark")]
    light, dark = (
        int(re.search(r"\d+", p.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) for p in pages
    )
    assert dark < 40 < 220 < light
