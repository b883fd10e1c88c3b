import { describe, expect, it } from 'vitest'
import { compareCluster } from '../../src/compare/compare.ts'
import type { JsonMap } from '../../src/manifest/json.ts'
import { type KubeObject, withMetadata } from '../../src/manifest/object.ts'
import { errorFinding } from '../../src/plan/finding.ts'
import { GIT_TARGET } from '../../src/targets/git.ts'
import {
  claim,
  compared,
  kustomization,
  marked,
  named,
  page,
  release,
  stateOf,
} from '../support/state.ts'

const data = claim('data')

describe('an object that leaves a Kustomization', () => {
  it.each<[JsonMap, KubeObject, string[]]>([
    [{}, data, ['deleted data']],
    [{ prune: false }, data, ['untouched data: prune-off']],
    [{ prune: 'yes' }, data, ['untouched data: prune-off']],
    [{ suspend: true }, data, ['untouched data: suspended']],
    [{}, marked(data, 'prune', 'DISABLED'), ['untouched data: prune-disabled']],
    [{}, marked(data, 'ssa', 'IfNotPresent'), ['deleted data']],
    [{}, marked(data, 'reconcile', 'disabled'), ['deleted data', 'warnings: marker-not-applied']],
    [{}, named('v1', 'Namespace', 'kube-system'), ['errors: deletion-refused']],
  ])('under %j, as %j', async (spec, object, expected) => {
    expect(
      await compared([kustomization('apps', spec, object)], [kustomization('apps', spec)]),
    ).toEqual(expected)
  })

  it('stays while the Kustomization fails', async () => {
    const broken = {
      ...kustomization('apps', {}),
      failures: [errorFinding('build-failed', 'It fails.')],
    }
    expect(await compared([kustomization('apps', {}, data)], [broken])).toEqual([])
  })
})

describe('a deleted applier', () => {
  it.each<[JsonMap, string]>([
    [{}, 'deleted data'],
    [{ prune: false }, 'untouched data: orphaned'],
    [{ prune: false, deletionPolicy: 'Delete' }, 'deleted data'],
    [{ deletionPolicy: 'Orphan' }, 'untouched data: orphaned'],
    [{ suspend: true }, 'untouched data: suspended'],
  ])('with %j', async (spec, fate) => {
    expect(await compared([kustomization('apps', spec, data)], [])).toEqual(
      ['deleted apps', fate].sort(),
    )
  })

  it('takes what its releases render, but for what Helm keeps', async () => {
    const kept = withMetadata(page('kept'), 'annotations', { 'helm.sh/resource-policy': 'keep' })
    expect(await compared([kustomization('apps', {}, release('web', {}, data, kept))], [])).toEqual(
      ['deleted apps', 'deleted data', 'deleted web', 'untouched kept: helm-keep'],
    )
  })

  it('loses data only if something that it takes along holds any', async () => {
    const base = [
      kustomization('apps', {}, release('store', {}, data), release('web', {}, page('a'))),
    ]
    const { entries } = await compareCluster(await stateOf(base, []), GIT_TARGET)
    const losing = entries.filter(({ takesData }) => takesData).map(({ ref }) => ref.name)
    expect(losing.sort()).toEqual(['apps', 'store'])
  })
})

describe('a deleted Namespace', () => {
  it('takes its contents, protected or not, and nothing makes them again', async () => {
    const apps = kustomization('apps', {}, marked(data, 'prune', 'disabled'))
    expect(await compared([named('v1', 'Namespace', 'shop'), apps], [apps])).toEqual([
      'deleted data',
      'deleted shop',
      'warnings: contents-deleted',
    ])
  })
})
