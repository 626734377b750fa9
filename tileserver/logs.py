"""Logs as JSON lines or as text, with no secret in them."""

import logging
import logging.config
import os
import re
import sys
from collections.abc import MutableMapping
from functools import cache
from typing import Any

HIDDEN = "***"
SECRET_VARIABLE = re.compile(r"(ROADSTREAM|AWS|HF)_.*(TOKEN|SECRET.*)|PGPASSWORD")
SECRET_PARTS = re.compile(
    r"""(?<=://) [^\s/]+ (?=@)                    # of a URL: its user and password
    | (?<=\?) [^\s'"=?]+ = [^\s'"]* [^\s'":;,.)]  # and its query
    | (?<=\bBearer\ ) (?!TOKEN\b) [^\s'"]+
    | (?<=\bpassword=) (?:'(?:\\.|[^'\\])*' | \S+)""",
    re.VERBOSE,
)
# These report a lost connection with a traceback, or each request with its URL.
TALKATIVE = {"procrastinate": "CRITICAL", "psycopg": "CRITICAL"} | dict.fromkeys(
    ["alembic", "apscheduler", "httpcore", "httpx", "rasterio", "uvicorn"], "WARNING"
)


def redacted(text: str) -> str:
    """Without the secrets that the environment holds, or that URLs and headers do."""
    for name, value in os.environ.items():
        if SECRET_VARIABLE.fullmatch(name) and value:
            # A very short one would be found within words.
            text = re.sub(rf"{re.escape(value)}" if len(value) > 7 else rf"\b{re.escape(value)}\b", HIDDEN, text)
    return SECRET_PARTS.sub(HIDDEN, text)


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record))


def _redact(_: object, __: str, event: MutableMapping[str, Any]) -> dict[str, Any]:
    event.pop("color_message", None)  # uvicorn's second copy
    return {
        name: value if isinstance(value, int | float | None) else redacted(str(value)) for name, value in event.items()
    }


@cache
def _structured(form: str) -> logging.Formatter:
    from structlog import dev, processors, stdlib

    fields = [stdlib.add_log_level, stdlib.add_logger_name, stdlib.ExtraAdder(), processors.TimeStamper("iso")]
    text = dev.ConsoleRenderer(colors=sys.stderr.isatty(), exception_formatter=dev.plain_traceback)
    return stdlib.ProcessorFormatter(
        foreign_pre_chain=[*fields, processors.format_exc_info],  # type: ignore[list-item]
        processors=[
            stdlib.ProcessorFormatter.remove_processors_meta,
            _redact,
            processors.JSONRenderer() if form == "json" else text,
        ],
    )


def configuration(form: str | None, level: str) -> dict[str, Any]:
    """For `dictConfig`, here or in a child process. Without a form, bare messages, as a short command prints them."""
    formatter = {"()": f"{__name__}._structured", "form": form} if form else {"()": f"{__name__}._Plain"}
    # A short command reports its own job's failure.
    ours = {"roadstream": level.upper(), "roadstream.tileserver.ingest.worker": "NOTSET" if form else "CRITICAL"}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"ours": formatter},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "ours"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {name: {"level": least} for name, least in (TALKATIVE | ours).items()},
    }


_started: tuple[str | None, str] | None = None


def start(form: str | None = None, level: str = "warning") -> None:
    global _started
    _started = form, level
    logging.config.dictConfig(configuration(form, level))
    logging.captureWarnings(True)


def for_children() -> dict[str, Any] | None:
    """The configuration of this process, if it has one."""
    return configuration(*_started) if _started else None
