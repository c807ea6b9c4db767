"""A second model that keeps failing is asked less and less often."""

_LONGEST_PAUSE = 16


class Backoff:
    """Counted in steps, not seconds, so that a run stays reproducible."""

    def __init__(self) -> None:
        self._pause = 0
        self._paused_through = 0

    def allows(self, step: int) -> bool:
        return step > self._paused_through

    def failed(self, step: int) -> None:
        self._paused_through = step + self._pause
        self._pause = min(max(1, 2 * self._pause), _LONGEST_PAUSE)

    def succeeded(self) -> None:
        self._pause = 0
