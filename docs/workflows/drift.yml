# Reports every morning how the cluster differs from the default branch.
name: Flux drift

on:
  schedule:
    - cron: "0 6 * * *"
  workflow_dispatch:

concurrency:
  group: ${{ github.workflow }}

permissions:
  contents: read

jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - id: plan
        uses: OWNER/flux-plan@v1
        with:
          all: true
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}
          # A suspended, failing or lagging Kustomization is a warning.
          fail-on: warnings
      # fail-on disregards existing drift, so this step makes it fail the run.
      - if: steps.plan.outputs.has-changes == 'true'
        run: exit 1
