"""The floor: downloads and inflates the pages of a first load, and does nothing with them.

Usage: download.py URL CLIENT_ID CLIENT_SECRET OBJECT
"""

import sys

from bench.peers.bulk import Salesforce

# Small enough to stay in the processor's cache.
BLOCK_BYTES = 1 << 18

if __name__ == "__main__":
    url, client_id, secret, name = sys.argv[1:]
    salesforce = Salesforce(url, client_id, secret)
    fields = [field["name"] for field in salesforce.call(f"/sobjects/{name}/describe")["fields"]]
    block = bytearray(BLOCK_BYTES)
    for page in salesforce.bulk_pages(f"SELECT {','.join(fields)} FROM {name}"):
        while page.readinto(block):
            pass
