import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { findOnPath } from '../../src/programs/find.ts'
import { fleetOfLargeParents } from '../support/large-parent.ts'
import { configMap, kustomization, source, variablesFrom, yaml } from '../support/manifests.ts'
import { newDirectory, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const FLEET = fleetOfLargeParents({ main: 24, test: 20 })
const RELEASE = 'apps/base/app22/release.yaml'
const BUMP = { [RELEASE]: FLEET[RELEASE].replace('1.0.0', '1.0.1') }
const USERS = ['a', 'b', 'c', 'd', 'e']
const HERE = { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' }

const edited = (file, from, to) => ({ [file]: FLEET[file].replace(from, to) })
/** Adds objects to the first namespace of the main cluster's parent. */
const inParent = (...objects) => ({
  'apps/main/team0/app0.yaml': `${FLEET['apps/main/team0/app0.yaml']}---\n${yaml(...objects)}`,
})
const child = (name, spec = {}) => kustomization(name, { sourceRef: HERE, ...spec })
const page = (directory, text) => ({
  [`${directory}/page.yaml`]: yaml(configMap(directory, { text })),
})

/** Plans with and without shortcuts, and tells whether the former built the whole of the main cluster's parent. */
async function planBothWays(base, head) {
  const repository = await pullRequest({ ...FLEET, ...base }, head)
  const spy = newDirectory()
  const log = join(spy, 'log')
  const script = `#!/bin/sh\noutput=$("${findOnPath('kustomize')}" "$@") || exit\nprintf '%s\\n' "$output" | "${findOnPath('tee')}" -a "${log}"\n`
  repository.env = { PATH: `${writeTree(spy, { kustomize: script })}:${process.env.PATH}` }
  const plan = await repository.plan('--no-helm', '--offline')
  repository.env = { FLUX_PLAN_SHORTCUTS: 'off' }
  const plain = await repository.plan('--no-helm', '--offline')
  expect({ ...plan, stats: { ...plan.stats, builds: plain.stats.builds } }).toEqual(plain)
  const output = readFileSync(log, 'utf8')
  const isWhole = [0, 1, 2].every((team) =>
    output.includes(`path: team${team}/app${8 * team + 5}.yaml`),
  )
  return { isWhole, plan, changed: plan.changes.map(({ id }) => id) }
}

suite('a large parent that the change leaves alone', ['kustomize'], () => {
  it.each([
    ['a release', {}, BUMP, ['HelmRelease/team2/app22']],
    ['a comment', {}, { [RELEASE]: `# A comment.\n${FLEET[RELEASE]}` }, []],
    [
      'a path that a variable completes',
      { ...inParent(child('own', { path: './${CLUSTER}-only' })), ...page('main-only', 'a') },
      page('main-only', 'b'),
      ['ConfigMap/team0/main-only'],
    ],
    [
      'a grandchild',
      {
        ...inParent(child('middle')),
        'middle/inner.yaml': yaml(child('inner')),
        ...page('inner', 'a'),
      },
      page('inner', 'b'),
      ['ConfigMap/inner'],
    ],
    [
      'variables from a sibling',
      {
        ...inParent(child('vars'), child('user', variablesFrom('ConfigMap', 'vars'))),
        ...page('vars', 'a'),
        ...page('user', '${text}'),
      },
      page('vars', 'b'),
      ['ConfigMap/team0/user', 'ConfigMap/team0/vars'],
    ],
    [
      'a release beside a source from elsewhere',
      inParent(
        source('GitRepository', 'far', {
          url: 'https://git.example.invalid/other/far',
          ref: { tag: 'v1' },
        }),
        child('far', { sourceRef: { kind: 'GitRepository', name: 'far' } }),
      ),
      BUMP,
      ['HelmRelease/team2/app22'],
    ],
  ])('is built only in part for an edit to %s', async (_, base, head, ids) => {
    const { isWhole, changed } = await planBothWays(base, head)
    expect({ isWhole, changed }).toEqual({ isWhole: false, changed: ids })
  })

  it.each([
    [
      'it gets another variable',
      {},
      edited('clusters/main/apps.yaml', 'CLUSTER: main', 'CLUSTER: new'),
    ],
    [
      'an object is removed',
      {},
      edited('apps/base/app22/kustomization.yaml', '  - secret.yaml\n', ''),
    ],
    ['the edit breaks a build', {}, { [RELEASE]: 'a: [' }],
    ['nothing reads the edited file', {}, page('forgotten', 'a')],
    [
      'many of its parts are needed',
      {
        ...Object.fromEntries(
          USERS.map((name) => [
            `apps/main/${name}.yaml`,
            yaml(child(name, { path: './common', targetNamespace: name })),
          ]),
        ),
        ...page('common', 'a'),
      },
      page('common', 'b'),
    ],
    ['a sibling is broken', inParent(child('lost')), BUMP],
    [
      'it declares the edited object too',
      { ...inParent(child('twice'), configMap('twice')), ...page('twice', 'a') },
      page('twice', 'b'),
    ],
    [
      'a patch needs an object of another part',
      {
        'apps/main/kustomization.yaml': yaml({
          resources: ['team0', 'team1', 'team2'],
          patches: [{ patch: yaml(configMap('team0/patched')) }],
        }),
        ...inParent(configMap('patched', {})),
      },
      BUMP,
    ],
  ])('is built whole if %s', async (_, base, head) => {
    const { isWhole, plan } = await planBothWays(base, head)
    expect(isWhole).toBe(true)
    expect(plan.verdict).not.toBe('none')
  })
})
