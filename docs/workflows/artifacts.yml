# For manifests that another workflow publishes with `flux push artifact` after each merge.
name: Flux plan

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  merge_group:

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.ref }}

permissions:
  contents: read
  packages: read
  pull-requests: write

jobs:
  flux-plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      # A pull request that moves a pinned version is planned from the published artifacts.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: OWNER/flux-plan@v1
        with:
          # One line for each artifact: the tag that a merge publishes, and its directory.
          source: |
            oci://ghcr.io/acme/apps/frontend:latest=components/frontend
            oci://ghcr.io/acme/apps/backend:latest=components/backend
          # Add `fleet`, as in tenant.yml, if the clusters are in another repository.
