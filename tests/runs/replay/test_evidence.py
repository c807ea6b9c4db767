import json

from swemem_plugin.memory.policies.evidence import evidence_in
from swemem_plugin.runs.replay.evidence import Finder, evidence_used, missing_from
from tests.support.recordings import run_of, step


def test_evidence_is_compound_names_and_long_lines():
    command = "grep getValue a_b plainword\n  short_line\n"
    assert evidence_in(command) == {"getValue", "short_line", "grep getValue a_b plainword"}


def test_only_what_an_output_showed_first_counts():
    run = run_of([step("echo my_own_name", "my_own_name from_output"), step("use my_own_name from_output x_new_name")])
    assert evidence_used(run) == {2: set(), 4: {"from_output"}}


def test_a_line_is_visible_inside_a_json_output():
    line = 'print("a line with quotes in it")'
    message = {"role": "tool", "content": json.dumps({"returncode": 0, "output": line}) + "\n[step 1 | 9 tokens left]"}
    assert missing_from([message], {line, "absent"}) == {"absent"}
    assert Finder([line, "absent"]).held_by(message) == {line}


def test_pieces_are_found_inside_each_other_anywhere_in_a_long_output():
    pieces = {"get_value", "_get_values", "é\ud800_name"}
    for padding in range(65_530, 65_560):
        assert Finder(pieces).held_by({"content": "." * padding + "_get_values é\ud800_name"}) == pieces
