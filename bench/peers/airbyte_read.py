"""airbyte-source-salesforce as published, with its addresses turned to the simulator.

Usage: airbyte_read.py URL RECORDS.jsonl AIRBYTE_ARGUMENT...

It runs in a venv of its own, made from airbyte-requirements.txt.
"""

import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from requests import PreparedRequest
from requests.adapters import HTTPAdapter

LOOPBACK = ("127.0.0.1", "::1", "localhost")


def refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in LOOPBACK:
        raise RuntimeError(f"the benchmark reaches loopback only, not {host}")


def redirect_salesforce(url: str) -> None:
    send = HTTPAdapter.send

    def redirected(self: HTTPAdapter, request: PreparedRequest, *rest: Any, **named: Any) -> Any:
        parts = urlsplit(str(request.url))
        if str(parts.hostname).endswith(".salesforce.com"):
            request.url = parts._replace(scheme="http", netloc=urlsplit(url).netloc).geturl()
        response = send(self, request, *rest, **named)
        # The simulator's header names are in lower case, and Airbyte crashes on `content-type`.
        if content_type := response.headers.pop("content-type", None):
            response.headers["Content-Type"] = content_type
        return response

    HTTPAdapter.send = redirected  # type: ignore[method-assign]


if __name__ == "__main__":
    url, records = sys.argv[1:3]
    del sys.argv[1:3]
    os.environ.update(DO_NOT_TRACK="1", SENTRY_DSN="", OTEL_SDK_DISABLED="true")
    os.dup2(os.open(records, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644), sys.stdout.fileno())
    # It downloads each page to a file in the current folder.
    os.chdir(Path(records).parent)
    sys.addaudithook(refuse_other_hosts)
    redirect_salesforce(url)

    from source_salesforce.run import run

    run()
