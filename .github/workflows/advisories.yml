# Advisories appear with no change of ours and need the network, so scripts/test leaves them out.
name: Advisories

on:
  push:
    paths: [Cargo.lock, deny.toml]
  schedule:
    - cron: "17 6 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check advisories
