"""The least that a script needs of Bulk API 2.0, with isal to inflate."""

import json
import sys
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from isal import igzip


class Salesforce:
    def __init__(self, url: str, client_id: str, secret: str) -> None:
        form = {"grant_type": "client_credentials", "client_id": client_id, "client_secret": secret}
        login = json.load(urlopen(f"{url}/services/oauth2/token", urlencode(form).encode()))
        self.root = f"{login['instance_url']}/services/data/v62.0"
        self.headers = {
            "Authorization": f"Bearer {login['access_token']}",
            "Accept-Encoding": "gzip",
            "Content-Type": "application/json",
        }

    def open(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        return urlopen(Request(self.root + path, data, self.headers))

    def call(self, path: str, body: object = None) -> Any:
        return json.loads(igzip.decompress(self.open(path, body).read()))

    def bulk_pages(self, soql: str) -> Iterator[Any]:
        job = self.call("/jobs/query", {"operation": "queryAll", "query": soql})
        path = f"/jobs/query/{job['id']}"
        while job["state"] != "JobComplete":
            if job["state"] in ("Failed", "Aborted"):
                sys.exit(f"the job ended as {job}")
            time.sleep(0.5)
            job = self.call(path)
        locator = ""
        while locator != "null":
            with self.open(f"{path}/results" + (locator and f"?locator={locator}")) as page:
                locator = page.headers["Sforce-Locator"]
                yield igzip.IGzipFile(fileobj=page)
