problem_statement: |
  Compound durations lose everything but their last part

  `parse_duration("1h30m")` returns 1800, and should return 5400. As a result, a job with the timeout "1h30m" is
  stopped after half an hour.
files:
  jobs/__init__.py: ""
  jobs/durations.py: |
    """Durations as people write them: 45s, 10m, 1h30m."""

    import re

    UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    PART = re.compile(r"(\d+)([dhms])")


    def parse_duration(text):
        text = text.replace(" ", "")
        if not text or PART.sub("", text):
            raise ValueError(f"not a duration: {text!r}")
        seconds = 0
        for amount, unit in PART.findall(text):
            seconds = int(amount) * UNIT_SECONDS[unit]
        return seconds


    def format_duration(seconds):
        parts = []
        for unit, size in UNIT_SECONDS.items():
            amount, seconds = divmod(seconds, size)
            if amount:
                parts.append(f"{amount}{unit}")
        return "".join(parts) or "0s"
  jobs/job.py: |
    from dataclasses import dataclass

    from jobs.durations import format_duration, parse_duration


    @dataclass
    class Job:
        name: str
        timeout: str = "10m"

        def is_overdue(self, elapsed_seconds):
            return elapsed_seconds > parse_duration(self.timeout)

        def describe(self):
            return f"{self.name} (at most {format_duration(parse_duration(self.timeout))})"
tests:
  tests/__init__.py: ""
  tests/test_durations.py: |
    import unittest

    from jobs.durations import parse_duration
    from jobs.job import Job


    class Durations(unittest.TestCase):
        def test_parts_add_up(self):
            self.assertEqual(parse_duration("1h30m"), 5400)
            self.assertEqual(parse_duration("1d 2h 3m 4s"), 93784)
            self.assertFalse(Job("backup", "1h30m").is_overdue(3000))

        def test_one_part_and_nonsense(self):
            self.assertEqual(parse_duration("45s"), 45)
            self.assertRaises(ValueError, parse_duration, "1h30")
