# The unprivileged half for pull requests from forks. This job is the required check.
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
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - id: plan
        uses: OWNER/flux-plan@v1
        with:
          target: sandbox
          comment: false
          review-comments: false
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: flux-plan
          path: ${{ steps.plan.outputs.plan-file }}
