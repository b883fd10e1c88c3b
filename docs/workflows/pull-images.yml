# Pulls the images that a pull request newly names, so that they are at hand when it merges.
name: Pull images

on:
  pull_request:
    types: [opened, synchronize, reopened, edited]

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number }}
  cancel-in-progress: true

permissions:
  contents: read

jobs:
  find:
    # A fork must not choose what your own runner pulls.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    outputs:
      images: ${{ steps.plan.outputs.images }}
    steps:
      - uses: actions/checkout@v6
      - id: plan
        uses: OWNER/flux-plan@v1
        with:
          validate: "off"
          comment: false
          review-comments: false

  pull:
    needs: find
    if: needs.find.outputs.images && needs.find.outputs.images != '[]'
    # A runner that reaches your nodes or your pull-through cache.
    runs-on: self-hosted
    strategy:
      fail-fast: false
      max-parallel: 4
      matrix:
        image: ${{ fromJSON(needs.find.outputs.images) }}
    steps:
      # Use the command that suits your nodes, such as: talosctl image pull "$IMAGE"
      - run: crictl pull "$IMAGE"
        env:
          IMAGE: ${{ matrix.image }}
