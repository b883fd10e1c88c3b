import { describe, expect, it } from 'vitest'
import { dependencyFindings } from '../../src/checks/depends-on.ts'
import { ownership } from '../../src/checks/ownership.ts'
import { compareCluster } from '../../src/compare/compare.ts'
import { GIT_TARGET } from '../../src/targets/git.ts'
import { kustomization, page, release, stateOf } from '../support/state.ts'

const waitingFor = (name: string) => ({ dependsOn: [{ name }] })
const codesOf = async (...revisions: Parameters<typeof stateOf>): Promise<string[]> =>
  dependencyFindings(await stateOf(...revisions)).map(({ code }) => code)

describe('dependsOn', () => {
  it('fails on a dependency that the change removes, for releases too', async () => {
    const [apps, web] = [
      kustomization('apps', waitingFor('first')),
      release('web', waitingFor('db')),
    ]
    expect(await codesOf([kustomization('first', {}), apps], [apps])).toEqual(['missing-reference'])
    expect(await codesOf([release('db', {}), web], [web])).toEqual(['missing-reference'])
  })

  it('fails on a new cycle, and only mentions an old one', async () => {
    const cycle = [kustomization('a', waitingFor('b')), kustomization('b', waitingFor('a'))]
    expect(
      await codesOf([kustomization('a', waitingFor('b')), kustomization('b', {})], cycle),
    ).toEqual(['dependency-cycle'])
    expect(await codesOf(cycle, cycle)).toEqual(['existing-fault'])
  })

  it('fails on a cycle of releases only if none of them stays ready', async () => {
    const [a, b] = [release('a', waitingFor('b')), release('b', waitingFor('a'))]
    const levelsFrom = async (...base: Parameters<typeof stateOf>[0]): Promise<string[]> =>
      dependencyFindings(await stateOf(base, [a, b])).map(({ level, code }) => `${level} ${code}`)
    expect(await levelsFrom(release('a', {}), b)).toEqual(['warnings dependency-cycle'])
    expect(await levelsFrom(release('a', {}), release('b', {}))).toEqual([
      'errors dependency-cycle',
    ])
    expect(await levelsFrom(release('a', {}))).toEqual(['errors dependency-cycle'])
  })
})

describe('an object with two owners', () => {
  it('is named once, whatever their kinds', async () => {
    const state = await stateOf(
      [kustomization('apps', {}, page('a'))],
      [kustomization('apps', {}, page('a')), release('web', {}, page('a'))],
    )
    const findings = await ownership.run?.(
      state,
      await compareCluster(state, GIT_TARGET),
      GIT_TARGET,
    )
    expect(findings?.map(({ message }) => message)).toEqual([
      expect.stringContaining('flux/apps and shop/web'),
    ])
  })
})
