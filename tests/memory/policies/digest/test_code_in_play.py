"""Which code a digest keeps, beyond the functions that the agent has named."""

from tests.memory.policies.digest.test_digest import folds
from tests.support.models import filler
from tests.support.recordings import step

BODY = [f"    total = total + weigh(item, {n}) * scale(item)" for n in range(205)]
LONG = "\n".join(["def settle(item):", *BODY, "    return total", ""])
SCRIPT = "from ledger.shares import divide_evenly\n\nprint(divide_evenly(100, parts=3))"


def code(*steps):
    later = [step(f"grep -r part{n} .", filler(2_500, n)) for n in range(8)]
    text = folds([step("ls"), *steps, *later], budget=16_000)[0].content
    return text.partition("## Code in play, as it is now\n")[2].partition("## Where the rest is")[0]


def test_the_part_of_a_long_function_that_a_failed_patch_quoted_is_kept():
    patch = f"--- a/src/a.py\n+++ b/src/a.py\n@@ -101,2 +101,1 @@\n {BODY[100]}\n-{BODY[101]}\n"
    text = code(step("cat src/a.py", LONG), step(f"patch -p1 <<'EOF'\n{patch}EOF", "Hunk #1 FAILED at 101.\n", code=1))
    assert text == "\n".join(["### src/a.py:94-111, in settle (excerpt only)", *BODY[92:110], ""])


def test_a_function_whose_end_was_never_shown_is_marked():
    start = "\n".join(["def settle(item):", *BODY[:11], ""])
    text = code(step("sed -n '5,16p' src/a.py", start), step("ls", thought="The fault is in `settle`."))
    assert text == f"### src/a.py:5-16 (excerpt only)\n{start}"


def test_a_signature_alone_is_not_kept():
    assert not code(step("grep -n settle src/a.py", "5:def settle(item):\n"), step("ls", thought="It is `settle`."))


def test_the_script_that_the_agent_keeps_rewriting_is_kept_as_it_is_now():
    drafts = [step(f"cat > repro.py <<'EOF'\n{SCRIPT.replace('100', total)}\nEOF") for total in ("7", "100")]
    run = step("python repro.py", "[33, 33, 33]\n")
    text = code(step("grep -rl divide .", "./docs/divide_evenly.txt\n"), drafts[0], run, drafts[1], run)
    assert text == f"### repro.py:1-3\n{SCRIPT}\n"


def test_a_function_is_kept_for_a_name_in_it_that_the_agent_keeps_using():
    used = "def load(text):\n    return parse_strictly(text)\n"
    others = "".join(f"def helper_{n}(a):\n    return compute_{n}(a)\n\n\n" for n in range(150))
    searches = [step(f"grep -rc parse_strictly part{n}", "0\n" * 20) for n in range(3)]
    assert code(step("cat src/a.py", others + used), *searches) == f"### src/a.py:601-602\n{used}"


def test_a_script_that_the_checks_quote_is_not_repeated():
    assert not code(step(f"python - <<'EOF'\n{SCRIPT}\nEOF", "[33, 33, 33]\n"))
