"""Keeps keys out of the logs and errors of the harness's process, in every arm.

A provider quotes a key that it refuses, and both harnesses log such an error and save it in the trajectory.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from swemem_plugin.memory.settings.secrets import scrub_error, scrubbed, secrets_in

_secrets: set[str] = set()


def learn_keys(*configs: Any) -> None:
    """Call it once the harness has loaded its .env file, since variables hold keys too."""
    _secrets.update(secrets_in([*configs, dict(os.environ)]))


def without_keys(text: str) -> str:
    return scrubbed(text, _secrets)


def raising_no_keys[**P, T](send: Callable[P, T]) -> Callable[P, T]:
    def guarded(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return send(*arguments, **options)
        except Exception as error:
            scrub_error(error, _secrets)
            raise

    return guarded


def log_no_keys() -> None:
    make_record = logging.getLogRecordFactory()

    def make_clean_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        scrub_error(record.exc_info[1] if record.exc_info else None, _secrets)
        with suppress(TypeError, ValueError):  # A message that does not format is for `logging` to report.
            record.msg, record.args = without_keys(record.getMessage()), ()
        return record

    logging.setLogRecordFactory(make_clean_record)
