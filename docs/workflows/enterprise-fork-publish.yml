# fork-publish.yml for GitHub Enterprise Server, which supports the artifact actions only up to version 3.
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
    runs-on: [self-hosted, linux]
    steps:
      # Version 3 cannot download from another run, so the runner needs the GitHub CLI.
      - run: gh run download "$RUN" --repo "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --name flux-plan --dir "$RUNNER_TEMP/plans"
        env:
          RUN: ${{ github.event.workflow_run.id }}
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
      - uses: OWNER/flux-plan@v1
        with:
          plans: ${{ runner.temp }}/plans
