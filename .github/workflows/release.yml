# Releases the version that package.json names on main.
name: Release

on: workflow_dispatch

permissions:
  contents: read

jobs:
  checks:
    uses: ./.github/workflows/ci.yml

  release:
    needs: checks
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: "24"
      - run: npm ci && npm run check-dist
      - name: Tag the version and move the major tag
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version="v$(node --print "require('./package.json').version")"
          major="${version%%.*}"
          git tag "$version"
          git tag --force "$major"
          git push --atomic origin "refs/tags/$version" "+refs/tags/$major"
          gh release create "$version" "$(npm pack --silent)" --verify-tag --generate-notes
