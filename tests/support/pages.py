"""Writing a run's page, and reading it back from the browser."""

import json
from dataclasses import replace

from swemem_plugin.memory.core.messages import full_text
from swemem_plugin.runs.readers import read_file
from swemem_plugin.runs.viewer.run_page import write_run_page
from tests.support.models import as_reply, emit, filler
from tests.support.saved_arms import save_run

SHOWN_MESSAGES = """() => {
    const buttons = (name) => [...document.querySelectorAll("#panel button")].filter((one) => one.textContent === name);
    for (const name of ["Expand all", "Exact JSON"]) buttons(name).forEach((button) => button.click());
    return [...document.querySelectorAll("#prompt .message:not(:has(.schema))")].map((message) => [
        message.querySelector(".role").textContent,
        [...message.querySelectorAll(".body:not(.call, .thinking, .attachment)")]
            .map((part) => part.textContent).join("\\n"),
    ]);
}"""


def written(run, folder):
    write_run_page(run, folder / "run.html", overwrite=True)
    return folder / "run.html"


def assert_shows(page, prompts):
    for call, messages in enumerate(prompts, 1):
        page.locator("#slider").evaluate("(slider, call) => { slider.value = call; slider.oninput(); }", call)
        assert page.evaluate(SHOWN_MESSAGES) == [[message["role"], full_text(message)] for message in messages]


def row_names(page, part):
    return page.locator(f"{part} .row > summary > b").all_text_contents()


def synthetic(folder, steps):
    run = read_file(save_run(folder, "task", steps=0))[0]
    history = list(run.history)
    for step in range(steps):
        history += [
            {"role": "assistant", **as_reply(emit(300, step), "text")},
            {"role": "user", "content": filler(300, step)},
        ]
    return replace(run, history=history)


def title(page):
    return page.locator("#panel h2").text_content()


def is_on_screen(locator):
    """Whether the element is what a click at its first corner would meet."""
    return locator.evaluate("""(element) => {
        const { left, top } = element.getClientRects()[0];
        return element.contains(document.elementFromPoint(left + 3, top + 5));
    }""")


def save_rows(path, results):
    """A data set with a one-step run for each letter of `results`: y resolved, n not."""
    with path.open("w") as stream:
        for n, result in enumerate(results):
            messages = [{"role": "user", "content": f"Task {n}."}, {"role": "assistant", "content": "Done."}]
            print(
                json.dumps({"instance_id": f"task-{n}", "resolved": result == "y", "messages": messages}), file=stream
            )
    return path
