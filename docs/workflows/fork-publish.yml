# The privileged half for pull requests from forks. It checks out nothing and treats the plan as untrusted text.
name: Publish Flux plan

on:
  workflow_run:
    workflows: [Flux plan]
    types: [completed]

concurrency:
  group: ${{ github.workflow }}-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

permissions:
  actions: read
  pull-requests: write

jobs:
  publish:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: flux-plan
          path: ${{ runner.temp }}/plans
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: OWNER/flux-plan@v1
        with:
          plans: ${{ runner.temp }}/plans
