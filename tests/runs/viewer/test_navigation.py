import pytest

from tests.support.pages import is_on_screen, synthetic, title, written


def test_the_keyboard_reaches_every_view(eventful, visit):
    page = visit(eventful[1], "#call=2")
    page.locator("h1").click()

    def tab_to(selector):
        for _ in range(12):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#slider")
    page.keyboard.press("ArrowRight")
    assert page.locator("#panel h2").text_content() == "The prompt for step 3"
    assert page.locator("#slider").get_attribute("aria-valuetext").startswith("Step 3")
    tab_to("#tab-compression")
    page.keyboard.press("Enter")
    page.wait_for_selector("#summary")
    tab_to("#next")
    page.keyboard.press("Enter")
    page.wait_for_url("**#compression=2")
    tab_to("#replaced summary")
    page.keyboard.press("Enter")
    assert "emit 200 5" in page.locator("#replaced .argument").text_content()


def test_a_long_drag_is_followed_and_can_be_returned_to(eventful, visit):
    page = visit(eventful[1])
    drag = "(slider) => { for (let n = 0; n < 304; n++) { slider.value = 1 + (n % 4); slider.oninput(); } }"
    page.locator("#slider").evaluate(drag)
    assert page.locator("#chooser").input_value() == "4"
    page.wait_for_url("**#*=4")
    page.locator("#tab-compression").click()
    page.wait_for_selector("#summary")
    page.go_back()
    page.wait_for_selector("#prompt")
    assert page.locator("#chooser").input_value() == "4"


def test_back_returns_to_each_view_in_turn(eventful, visit):
    page = visit(eventful[1])
    seen = [title(page)]
    moves = [
        lambda: page.locator("#next").click(),
        lambda: page.locator("#tab-call").click(),
        lambda: page.locator("#previous").click(),
        lambda: page.keyboard.press("ArrowLeft"),
        lambda: page.locator("#chooser").select_option("1"),
        lambda: page.locator("#chart").click(position={"x": 900, "y": 200}),
        lambda: page.locator("#query").press_sequentially("emit"),
        lambda: page.locator(".hits a").first.click(),
    ]
    for move in moves:
        move()
        seen.append(title(page))
    assert len(set(seen)) > 7
    for expected in reversed(seen[:-1]):
        page.go_back()
        assert title(page) == expected
    page.go_forward()
    assert title(page) == seen[1]


def test_a_drag_is_one_step_back(eventful, visit):
    page = visit(eventful[1], "#step=1")
    page.locator("#slider").hover(position={"x": 8, "y": 8})
    box = page.locator("#slider").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + 8, steps=8)
    page.mouse.up()
    page.wait_for_url("**#step=14")
    page.go_back()
    assert title(page) == "The prompt for step 1"


@pytest.mark.parametrize("width", [375, 1280])
def test_a_link_to_a_step_lands_on_it(eventful, visit, width):
    outcome, path = eventful
    page = visit(path, "#step=7", width=width)
    own = max(number for number, request in enumerate(outcome.run.requests(), 1) if request.step == 7)
    assert (title(page), page.locator("#chooser").input_value()) == ("The prompt for step 7", str(own))
    assert is_on_screen(page.locator("#panel h2"))
    page.evaluate("scrollTo(0, 0); location.hash = 'step=2'")
    page.wait_for_selector("h2:text-is('The prompt for step 2'):focus")
    assert is_on_screen(page.locator("#panel h2"))


def test_a_link_to_a_match_lands_on_it_in_a_long_prompt(tmp_path, visit):
    run = synthetic(tmp_path, 150)
    run.history[200]["content"] += "\nthe needle"
    page = visit(written(run, tmp_path), "#step=150&find=needle&at=200", width=375)
    page.wait_for_function("() => [...document.querySelectorAll('.row')].every((row) => row.children.length === 2)")
    assert is_on_screen(page.locator("#prompt mark"))
