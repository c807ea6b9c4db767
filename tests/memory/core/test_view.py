"""Eq. 2, on a history small enough to read."""

from swemem_plugin.memory.core.events import Compress, Start
from swemem_plugin.memory.core.view import View, render

HISTORY = [{"role": "user", "content": "task"}]
for step in range(1, 6):
    HISTORY += [{"role": "assistant", "content": f"a{step}"}, {"role": "user", "content": f"o{step}"}]


def shown(*spans):
    """Each span is (first, last, summary, note, latest step)."""
    view = View(HISTORY, Start(at=1, budget=100, guidance=""))
    for first, last, summary, note, latest in spans:
        texts = {"content": summary, "summary": summary, "remaining_work": note, "note": note or ""}
        view.apply(Compress(at=1 + 2 * latest, first=first, last=last, trigger="agent", **texts))
    view.admit(len(HISTORY))
    return " | ".join(message["content"].replace("\n", "+") for message in render(view.items))


def test_eq_2():
    assert shown((2, 3, "C", "F", 5)) == "task | a1 | o1+C | a4 | o4 | a5 | o5+F"


def test_a_span_at_either_end():
    assert shown((1, 2, "C", "F", 3)) == "task+C | a3 | o3+F | a4 | o4 | a5 | o5"
    assert shown((3, 5, "C", "F", 5)) == "task | a1 | o1 | a2 | o2+C+F"


def test_a_summary_whose_host_is_compressed_moves_back():
    assert shown((3, 4, "B", "F", 5), (2, 2, "A", "G", 5)) == "task | a1 | o1+A+B | a5 | o5+F+G"


def test_only_the_newest_note_survives_an_automatic_compression():
    assert shown((2, 2, "A", "F", 3), (3, 3, "B", "G", 4), (2, 4, "C", None, 5)) == "task | a1 | o1+C+G | a5 | o5"
    assert shown((2, 2, "A", "F", 3), (2, 4, "C", "G", 5)) == "task | a1 | o1+C | a5 | o5+G"
