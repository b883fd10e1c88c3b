# The unprivileged half for pull requests from forks. This job is the required check.
name: Flux plan

on:
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  flux-plan:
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
