# Both hooks need Node 20.20 or later on PATH, and install nothing.
# Add `args: [--fail-on, destructive]` to stop on more than errors.
- id: flux-plan
  name: flux-plan
  description: Stops a commit that Flux would fail to apply
  entry: dist/cli.js diff --staged --fail-on nothing
  language: script
  pass_filenames: false
  # pre-commit does not count a deleted file as a change, but Flux does.
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0

- id: flux-plan-push
  name: flux-plan
  description: Stops a push of the checked-out branch that Flux would fail to apply
  entry: dist/cli.js diff --head HEAD --fail-on nothing
  language: script
  pass_filenames: false
  always_run: true
  stages: [pre-push]
  minimum_pre_commit_version: 3.2.0
