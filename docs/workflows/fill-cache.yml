# Builds and renders the default branch, so that each pull request finds its base in the cache.
name: Flux plan cache

on:
  push:
    branches: [main]
  # GitHub drops a cache that has not been used for a week.
  schedule:
    - cron: "0 5 * * 1,4"

concurrency:
  group: ${{ github.workflow }}

permissions:
  contents: read

jobs:
  fill:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: OWNER/flux-plan@v1
        continue-on-error: true
        with:
          all: true
          comment: false
