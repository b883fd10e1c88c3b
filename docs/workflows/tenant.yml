# For a repository of apps or a chart, which the clusters of another repository apply.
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
          # FLEET_TOKEN needs only to read the fleet's contents. Save it for Dependabot too.
          # A public fleet needs no login: https://github.com/acme/fleet
          fleet: https://x-access-token:${{ secrets.FLEET_TOKEN }}@github.com/acme/fleet#main
