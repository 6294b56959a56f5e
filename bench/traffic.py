"""Counts the requests and bytes that passes over a table in S3 take. Counts need no release build.

At the end, `downpour verify` compares the table's Ids and stamps with the org.
"""

import argparse
import http.client
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from bench.measure import MB
from bench.report import table
from bench.sizes import positive
from bench.stage import OBJECT, SETTLED
from harness.bucket import Bucket
from harness.environment import forget_proxies
from harness.org import simulate
from harness.project import Project


@dataclass
class Traffic:
    """Bytes are those of bodies. A copy within the store is a write of none."""

    reads: int = 0
    lists: int = 0
    writes: int = 0
    bytes_read: int = 0
    bytes_written: int = 0


class Meter(ThreadingHTTPServer):
    """A proxy that passes requests on unchanged, so that their signatures hold."""

    request_queue_size = 128

    def __init__(self, upstream: str) -> None:
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.upstream = urlsplit(upstream).netloc
        self.traffic = Traffic()
        self.lock = threading.Lock()

    def take(self) -> Traffic:
        taken, self.traffic = self.traffic, Traffic()
        return taken


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Meter

    def forward(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, sent, dict(self.headers.items()))
        answer = upstream.getresponse()
        received = answer.read()
        upstream.close()
        with self.server.lock:
            traffic, is_list = self.server.traffic, "list-type=" in self.path
            traffic.lists += is_list
            traffic.reads += self.command == "GET" and not is_list
            traffic.writes += self.command != "GET"
            traffic.bytes_read += len(received)
            traffic.bytes_written += len(sent)
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(received)))
        self.end_headers()
        self.wfile.write(received)

    do_GET = do_PUT = do_POST = do_DELETE = forward


@contextmanager
def metered(upstream: str) -> Iterator[Meter]:
    with Meter(upstream) as meter:
        threading.Thread(target=meter.serve_forever, daemon=True).start()
        try:
            yield meter
        finally:
            meter.shutdown()


def run(rows: int, columns: int, changes: int, format: str) -> dict[str, Traffic]:
    bucket = Bucket.fresh()
    with (
        tempfile.TemporaryDirectory(prefix="downpour-bench-") as folder,
        simulate("--wide", columns, "--rows", rows) as org,
        metered(bucket.endpoint) as meter,
    ):
        bucket = replace(bucket, endpoint=f"http://127.0.0.1:{meter.server_port}")
        project = Project(Path(folder), org, [OBJECT], bucket, format=format)

        def sync(changed: int = 0) -> Traffic:
            if changed:
                org.update(OBJECT, changed)
            org.advance(SETTLED)
            project.run("sync")
            return meter.take()

        counted = {
            f"First load, {rows:,} rows x {columns} columns": sync(),
            "No change": sync(),
            "One changed row": sync(1),
            f"{changes:,} scattered changes": sync(changes),
        }
        project.run("verify", "--depth", "ids")
        return counted


def render(counted: dict[str, Traffic]) -> str:
    def line(work: str, it: Traffic) -> list[str]:
        requests = (f"{count:,}" for count in (it.reads, it.lists, it.writes))
        return [work, *requests, *(f"{n / MB:,.2f}" for n in (it.bytes_read, it.bytes_written))]

    headings = ["Pass", "Reads", "Lists", "Writes", "Read (MB)", "Written (MB)"]
    return table(headings, [line(work, traffic) for work, traffic in counted.items()])


def main() -> None:
    parser = argparse.ArgumentParser(
        "scripts/bench traffic",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--rows", type=positive, default=200_000, help="rows in the org")
    parser.add_argument("--columns", type=positive, default=60, help="columns of mixed types")
    parser.add_argument("--changes", type=positive, default=100, help="rows that then change")
    parser.add_argument("--format", choices=["delta", "avro"], default="delta", help="of the table")
    arguments = parser.parse_args()
    forget_proxies()
    print(render(run(**vars(arguments))))


if __name__ == "__main__":
    main()
