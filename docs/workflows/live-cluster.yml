# Compares with the live cluster. A fork gets no secret, and so is compared with its base.
name: Flux plan

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  merge_group:

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.ref }}

permissions:
  contents: read
  pull-requests: write

jobs:
  flux-plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: OWNER/flux-plan@v1
        with:
          # Save the secret as JSON on one line: kubectl config view --minify --flatten -o json | jq -c
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}
