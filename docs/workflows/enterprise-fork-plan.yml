# fork-plan.yml for GitHub Enterprise Server, which supports the artifact actions only up to version 3.
name: Flux plan

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  merge_group:

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.ref }}

permissions:
  contents: read
  pull-requests: read # for acknowledge-label

jobs:
  flux-plan:
    if: github.event.pull_request.state != 'closed'
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v6
      - id: plan
        uses: OWNER/flux-plan@v1
        with:
          target: sandbox
          comment: false
          review-comments: false
      - if: always()
        uses: actions/upload-artifact@v3-node20
        with:
          name: flux-plan
          path: ${{ steps.plan.outputs.plan-file }}
