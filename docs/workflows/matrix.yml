# Plans each affected cluster in a job of its own, and publishes one comment. Require the job "flux-plan".
name: Flux plan

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  merge_group:

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.ref }}

permissions:
  contents: read

jobs:
  clusters:
    if: github.event.pull_request.state != 'closed'
    runs-on: ubuntu-latest
    outputs:
      clusters: ${{ steps.plan.outputs.clusters }}
    steps:
      - uses: actions/checkout@v6
      - id: plan
        uses: OWNER/flux-plan@v1
        continue-on-error: true
        with:
          comment: false
          review-comments: false
      # With no affected cluster, or none found, this is the only plan that there is.
      - if: steps.plan.outputs.clusters == '[]'
        uses: actions/upload-artifact@v6
        with:
          name: flux-plan-none
          path: ${{ steps.plan.outputs.plan-file }}

  plan:
    needs: clusters
    if: needs.clusters.outputs.clusters != '[]'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        cluster: ${{ fromJSON(needs.clusters.outputs.clusters) }}
    steps:
      - uses: actions/checkout@v6
      - id: plan
        uses: OWNER/flux-plan@v1
        continue-on-error: true
        with:
          path: ${{ matrix.cluster }}
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}
          comment: false
          review-comments: false
      - uses: actions/upload-artifact@v6
        with:
          name: flux-plan-${{ strategy.job-index }}
          path: ${{ steps.plan.outputs.plan-file }}

  flux-plan:
    needs: [clusters, plan]
    # A skipped job counts as passed, so this one always runs. A plan that is missing fails it.
    if: always() && github.event.pull_request.state != 'closed'
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: flux-plan-*
          path: plans
      - uses: OWNER/flux-plan@v1
        with:
          plans: plans
