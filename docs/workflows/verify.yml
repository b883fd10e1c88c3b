# After each merge, waits for Flux and tells the pull request what it did.
name: Flux verify

on:
  push:
    branches: [main]

# One group for each commit, so that a later merge does not cancel the answer to an earlier one.
concurrency:
  group: ${{ github.workflow }}-${{ github.sha }}

permissions:
  contents: read
  pull-requests: write

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: OWNER/flux-plan@v1
        with:
          verify: true
          # Longer than the source's interval plus the slowest health check.
          wait: 15m
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}
