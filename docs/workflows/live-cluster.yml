# Compares with the live cluster. A fork gets no secret, and so is compared with its base.
name: Flux plan

on:
  pull_request:
  merge_group:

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
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}
