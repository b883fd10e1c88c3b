# For a repository whose staging cluster follows main, and whose production follows another branch.
# Each pull request is planned for the clusters that follow the branch it goes into.
name: Flux plan

on:
  pull_request:
    # List every branch that a cluster follows, and require the check on each.
    branches: [main, production]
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
          # A promotion that loses data waits until someone adds the label.
          fail-on: ${{ github.base_ref == 'production' && 'data-loss' || '' }}
          acknowledge-label: data-loss-reviewed
