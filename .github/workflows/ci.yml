name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        node: ["20.20", "24"]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: ${{ matrix.node }}
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run

  # The tests use a stand-in for kind, since they must pass without Docker. This job uses the real one.
  kind:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: "24"
      - run: node scripts/demo.mjs --target kind --format json > plan.json
      - name: The plan used kind, and no cluster is left
        run: |
          jq --exit-status '.errors == [] and (.changes | length > 0) and all(.clusters[]; .target == "kind")' plan.json
          test -z "$(kind get clusters)"
