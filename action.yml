name: flux-plan
description: Tells a reviewer what Flux will do if a pull request merges
branding:
  icon: git-pull-request
  color: blue

# An input that .flux-plan.yaml can also set has no default here, since that would override the file.
inputs:
  repo:
    description: The Git checkout
  base:
    description: The revision to compare with, from its merge base with the head
  head:
    description: The revision to plan
  config:
    description: The configuration, read from the base (by default .flux-plan.yaml)
  path:
    description: Plan only the cluster with this entry point (one a line)
  all:
    description: Plan every Kustomization, affected or not
  target:
    description: "What the head is compared with: git, cluster, sandbox or kind"
  validate:
    description: "Where changed objects are validated: auto (the default), sandbox, kind or off"
  kubeconfig:
    description: The kubeconfig of the live cluster, as a path or as the file's content
  context:
    description: A context to use, optionally for one entry point (one a line)
  kubernetes-version:
    description: The version of a throwaway cluster, and the one that Helm renders for
  crds:
    description: A file, directory or URL with definitions for a throwaway cluster (one a line)
  schemas:
    description: A kubeconform location template, for kinds that no chart defines (one a line)
  fleet:
    description: The repository that holds the clusters which apply this one, as a directory or URL#REF
  source:
    description: Take the content of a source from a directory (one a line)
  var:
    description: A non-secret value for a variable that Git does not hold (one a line)
  ignore:
    description: Rules, shaped like spec.ignore, for fields to hide from the report
  flux-version:
    description: The version of Flux whose behaviour is planned
  helm:
    description: Render HelmReleases (on unless false)
  api-versions:
    description: An API that charts may take the cluster to have (one a line)
  check-images:
    description: Ask the registries whether newly named images exist
  offline:
    description: Fetch nothing, and list what is left out as unchecked
  format:
    description: "How the plan is printed in the log: text (the default), markdown or json"
  github-token:
    description: The token for comments, checks and fetching the base
    default: ${{ github.token }}
  comment:
    description: Keep a summary comment up to date
    default: "true"
  comment-key:
    description: Tells several comments on one pull request apart
  review-comments:
    description: Comment on the lines that cause findings and destructive changes
    default: "true"
  check-name:
    description: Also create a check run of this name
  plans:
    description: Publish these saved plans and build nothing (one a line)
  fail-on:
    description: "Further reasons to fail: unchecked, destructive, data-loss, warnings, changes"
  acknowledge-label:
    description: A label that lets through what fail-on or a rule would fail
  verdict-label:
    description: Keep a label with the verdict on the pull request
    default: "false"
  cache:
    description: Restore and save downloads and builds with GitHub's cache service
    default: "true"
  verify:
    description: After a push, wait for Flux and tell the merged pull request what it did
    default: "false"
  wait:
    description: With verify, how long to wait for Flux (10m unless given)

outputs:
  verdict:
    description: One of error, destructive, incomplete, none, routine and review
  has-changes:
    description: Whether any object is created, drifted or deleted
  created:
    description: How many objects are created
  drifted:
    description: How many objects are drifted
  deleted:
    description: How many objects are deleted
  errors:
    description: How many errors the plan has
  clusters:
    description: The paths of the affected clusters, as a JSON list for a matrix
  images:
    description: The images that the change newly names, as a JSON list for a matrix
  plan-file:
    description: The path of the plan as JSON
  report-file:
    description: The path of the full report as Markdown
  html-file:
    description: The path of the full report as one HTML page

runs:
  using: node24
  main: dist/index.js
  post: dist/post.js
