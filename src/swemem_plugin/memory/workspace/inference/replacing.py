"""Edits that find their place by its text: an editor's replacement, or a patch's hunk."""

from dataclasses import replace

from swemem_plugin.memory.workspace.inference.content import Content, Scrap, lines_of, without_line_ends


def replaced(content: Content, old: str, new: str, *, everywhere: bool = False, near: int = 1) -> Content | None:
    """With `new` for the first `old` from line `near` on, or else for the first at all. None if it was never shown."""
    old, new = without_line_ends(old), without_line_ends(new)
    if not old:
        return None
    hits = [
        (first + text.count("\n", 0, at), at, first, text)
        for excerpt in content.numbered()
        for first, text in [(excerpt.first or 1, _framed(excerpt.lines))]
        for at in _places(text, old)
    ]
    hits = hits if everywhere else ([hit for hit in hits if hit[0] >= near] or hits)[:1]
    edited = content
    for first, text in reversed(dict.fromkeys(hit[2:] for hit in hits)):
        at = next(hit[1] for hit in hits if hit[2] == first)
        changed = text[:at] + text[at:].replace(old, new, -1 if everywhere else 1)
        edited = edited.spliced(first - 1, first - 2 + text.count("\n"), _unframed(changed))

    # Scraps may overlap each other and the numbered lines. One records the change, and the others only follow it.
    scraps, is_recorded = [], bool(hits)
    for scrap in sorted(content.scraps, key=lambda scrap: scrap.old == scrap.new):
        if old in (text := _framed(scrap.new)):
            lines = tuple(_unframed(text.replace(old, new, -1 if everywhere else 1)))
            scrap = Scrap(lines if is_recorded and scrap.old == scrap.new else scrap.old, lines, scrap.is_current)
            is_recorded = True
        scraps.append(scrap)
    return replace(edited, scraps=tuple(scraps)) if is_recorded else None


def is_numbered(content: Content, old: str) -> bool:
    return any(without_line_ends(old) in _framed(excerpt.lines) for excerpt in content.numbered())


def _framed(lines: tuple[str, ...]) -> str:
    """A line break before each line and after the last, so that whole lines can be asked for."""
    return "\n".join(["", *lines, ""])


def _unframed(text: str) -> list[str]:
    return lines_of(text.removeprefix("\n"))


def _places(text: str, fragment: str) -> list[int]:
    places, at = list[int](), text.find(fragment)
    while at >= 0 and len(places) < 100:
        places.append(at)
        at = text.find(fragment, at + len(fragment))
    return places
