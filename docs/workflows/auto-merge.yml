# Merges Renovate's pull requests by themselves while their verdict is "routine". Require the job "flux-plan".
name: Flux plan

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  merge_group:

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.ref }}

permissions:
  contents: write
  pull-requests: write

jobs:
  flux-plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - id: plan
        uses: OWNER/flux-plan@v1
      # A step of the required job, so that auto-merge is off again before the check can pass.
      - if: always() && github.event.pull_request.state == 'open' && github.event.pull_request.user.login == 'renovate[bot]'
        run: |
          if [ "$ROUTINE" = true ]; then
            gh pr merge "$URL" --auto --squash --match-head-commit "$HEAD"
          elif [ "$(gh pr view "$URL" --json autoMergeRequest --jq '.autoMergeRequest != null')" = true ]; then
            gh pr merge "$URL" --disable-auto
          fi
        env:
          ROUTINE: ${{ steps.plan.outcome == 'success' && steps.plan.outputs.verdict == 'routine' }}
          URL: ${{ github.event.pull_request.html_url }}
          HEAD: ${{ github.event.pull_request.head.sha }}
          GH_TOKEN: ${{ github.token }}
