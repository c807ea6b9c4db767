"""A digest's text: its parts in the order in which an engineer taking over needs them, each within its share."""

from swemem_plugin.memory.policies.digest.checks import checks_section
from swemem_plugin.memory.policies.digest.conclusions import conclusions_section
from swemem_plugin.memory.policies.digest.edits import edits_section
from swemem_plugin.memory.policies.digest.focus import Focus
from swemem_plugin.memory.policies.digest.pointers import pointers_section
from swemem_plugin.memory.policies.digest.record import Record
from swemem_plugin.memory.policies.digest.scratch import scratch_section
from swemem_plugin.memory.policies.digest.situation import Situation
from swemem_plugin.memory.policies.digest.sources import sources_section

USUAL_TOKENS = 2_600
"""What a run needs that works on a file or two."""
_FILES_IN_USUAL_RUN = 6
_TOKENS_PER_FILE = 400
_FILES_HALF_LIFE = 40
_CHECKS, _EDITS, _CONCLUSIONS, _SCRATCH, _POINTERS = 0.24, 0.26, 0.2, 0.13, 0.08
"""The most that each part takes of a usual digest. Code gets the rest, and most of what a larger one has more."""


def tokens_wanted(record: Record) -> float:
    """More for each further file that the agent has open: an edit has to quote its file."""
    touched = {look.path: (look.step, 1) for look in record.looks if not look.is_search}
    touched |= {edit.path: (edit.step, 2) for edit in record.code_edits}
    files = sum(
        weight * record.recency(step, _FILES_HALF_LIFE)
        for path, (step, weight) in touched.items()
        if path not in record.scratch
    )
    return USUAL_TOKENS + _TOKENS_PER_FILE * max(0, files - _FILES_IN_USUAL_RUN)


def write_digest(situation: Situation, tokens: float) -> str:
    opening = f"\nAs of step {situation.record.now}:"
    tokens -= 12
    basis = min(tokens, (tokens * USUAL_TOKENS) ** 0.5) if tokens > 0 else 0
    said: set[str] = set()
    checks = checks_section(situation, basis * _CHECKS)
    edits = edits_section(situation, basis * _EDITS, said)
    conclusions = conclusions_section(situation, basis * _CONCLUSIONS, said)
    scratch = scratch_section(situation, basis * _SCRATCH, checks.text)
    focus = Focus(situation, conclusions.text)
    story = checks, edits, conclusions, scratch
    left, told = tokens - sum(section.used for section in story), "\n".join(section.text for section in story)
    sources, shown = sources_section(situation, focus, left - basis * _POINTERS, told)
    pointers = pointers_section(situation, focus, shown, min(left - sources.used, 3 * basis * _POINTERS))
    texts = (section.text for section in (*story, sources, pointers))
    return "\n".join([opening, *filter(None, texts), ""])
