import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { findOnPath } from '../../src/programs/path.ts'
import { platform } from '../../src/programs/pins.ts'
import { expectPlan } from '../support/assertions.ts'
import { configMap, fleet, helmRelease, yaml } from '../support/manifests.ts'
import { newDirectory, pathWith, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const EDITS = ['drifted ConfigMap/shop/page']
const page = (key) => ({ 'charts/web/templates/page.yaml': yaml(configMap('shop/page', { key })) })
const chart = {
  spec: {
    chart: './charts/web',
    reconcileStrategy: 'Revision',
    sourceRef: { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' },
  },
}
const BASE = {
  ...fleet(),
  ...page('old'),
  'charts/web/Chart.yaml': yaml({ apiVersion: 'v2', name: 'web', version: '1.0.0' }),
  'apps/web.yaml': yaml(helmRelease('shop/web', { chart })),
}
const forBoth = (entry) => Object.fromEntries(['kustomize', 'helm'].map(entry))
const configMaps = (plan) => ({
  ...plan,
  changes: plan.changes.filter(({ id }) => id.startsWith('ConfigMap')),
})

/** A pull request whose own settings name a program of its own, which leaves a mark if it runs. */
async function withOwnProgram(home, ...path) {
  const mark = join(newDirectory(), 'ran')
  const repository = await pullRequest(BASE, {
    ...page('new'),
    '.tool-versions': 'kustomize path:./own\nhelm path:./own\n',
    ...forBoth((name) => [`own/bin/${name}`, `#!/bin/sh\n: > ${mark}\n`]),
  })
  repository.env = { HOME: home, PATH: [...path, pathWith('git')].join(':'), MISE_OFFLINE: '1' }
  return { repository, hasRun: () => existsSync(mark) }
}

suite('programs behind the shims of mise', ['kustomize', 'helm', 'mise'], () => {
  const { os, arch } = platform()
  it.each([
    [
      'a global version',
      { '.config/mise/config.toml': '[tools]\nkustomize = "5.0.0"\nhelm = "5.0.0"\n' },
    ],
    ['only an installed one', {}],
  ])('are found with %s, and never chosen by the repository', async (_, settings) => {
    const home = writeTree(newDirectory(), {
      ...settings,
      ...forBoth((name) => [
        `.local/share/mise/installs/${name}/5.0.0/${name === 'helm' ? `${os}-${arch}/helm` : name}`,
        { linkTo: findOnPath(name) },
      ]),
      ...forBoth((name) => [`.local/share/mise/shims/${name}`, { linkTo: findOnPath('mise') }]),
    })
    const { repository, hasRun } = await withOwnProgram(home, join(home, '.local/share/mise/shims'))
    expectPlan(configMaps(await repository.plan('--offline')), ...EDITS)
    expect(hasRun()).toBe(false)
  })
})

suite('programs behind other shims', ['kustomize', 'helm'], () => {
  // Like the real ones, it needs HOME, and obeys the current directory.
  const manager =
    '#!/bin/sh\n[ "$1" = which ] || exit 1\n[ -f .tool-versions ] && echo "$PWD/own/bin/$2" || echo "$HOME/installs/$2"\n'
  const installs = () => forBoth((name) => [`installs/${name}`, { linkTo: findOnPath(name) }])

  it.each([
    [
      'asdf',
      (name) =>
        `#!/usr/bin/env bash\n# asdf-plugin: ${name} 5.0.0\nexec asdf exec "${name}" "$@"\n`,
    ],
    ['aqua', () => ({ linkTo: 'aqua-proxy' })],
  ])('are found by asking %s', async (name, shim) => {
    const home = writeTree(newDirectory(), {
      ...installs(),
      [`bin/${name}`]: manager,
      'bin/aqua-proxy': '#!/bin/sh\nexit 1\n',
      ...forBoth((program) => [`bin/${program}`, shim(program)]),
    })
    const { repository, hasRun } = await withOwnProgram(home, join(home, 'bin'))
    expectPlan(configMaps(await repository.plan('--offline')), ...EDITS)
    expect(hasRun()).toBe(false)
  })

  it('are passed over if the manager is unknown, and named if there is no other', async () => {
    const home = writeTree(newDirectory(), {
      ...installs(),
      ...forBoth((name) => [`bin/${name}`, `#!/bin/sh\nexec "$HOME/installs/${name}" "$@"\n`]),
    })
    const { repository } = await withOwnProgram(home, join(home, 'bin'))
    const { status, stderr } = await repository.cli('diff', '--offline')
    expect([status, stderr]).toEqual([
      2,
      expect.stringContaining(`${home}/bin/kustomize is a shim`),
    ])
    repository.env.PATH += `:${home}/installs`
    expectPlan(configMaps(await repository.plan('--offline')), ...EDITS)
  })
})
