import { describe, expect, it } from 'vitest'
import { type JsonMap, withValue } from '../../src/manifest/json.ts'
import type { KubeObject } from '../../src/manifest/object.ts'
import { errorFinding } from '../../src/plan/finding.ts'
import { claim, compared, kustomization, marked, named, page, release } from '../support/state.ts'

const data = claim('data')
const HAZARD = 'warnings: ordering-hazard'
const MOVED = 'warnings: object-moved'
const waitingFor = (name: string) => ({ dependsOn: [{ name }] })

describe('an old spec that meets the new files', () => {
  const base = [kustomization('apps', {}, data)]
  const head = [kustomization('apps', { components: ['store'] }, data)]

  it('recreates what both ends have and it lacks', async () => {
    expect(await compared(base, head, [kustomization('apps', {})])).toEqual([
      'drifted apps',
      'recreated data (race)',
      HAZARD,
    ])
  })

  it('is harmless if it does not build, or if the server would refuse it', async () => {
    const broken = {
      ...kustomization('apps', {}),
      failures: [errorFinding('path-not-found', 'It is gone.')],
    }
    const homeless = kustomization(
      'apps',
      {},
      withValue(data, ['metadata', 'namespace'], undefined),
    )
    expect(await compared(base, head, [broken])).toEqual(['drifted apps'])
    expect(await compared(base, head, [homeless])).toEqual(['drifted apps'])
  })

  it('prunes although the same commit switches prune off', async () => {
    expect(
      await compared(base, [kustomization('apps', { prune: false })], [kustomization('apps', {})]),
    ).toEqual(['deleted data (race)', 'drifted apps', HAZARD])
  })

  it('may leave behind what the same commit means to prune, which loses nothing', async () => {
    const off = { prune: false }
    expect(
      await compared(
        [kustomization('apps', off, data)],
        [kustomization('apps', {})],
        [kustomization('apps', off)],
      ),
    ).toEqual(['deleted data (race)', 'drifted apps'])
  })

  it('adds nothing to a deletion that the head makes too', async () => {
    expect(
      await compared(base, [kustomization('apps', { wait: true })], [kustomization('apps', {})]),
    ).toEqual(['deleted data', 'drifted apps'])
  })

  it('may take the protecting marker off an object just before its Kustomization is renamed', async () => {
    const kept = marked(data, 'prune', 'disabled')
    const renamed = (later: KubeObject) =>
      compared(
        [kustomization('old', {}, kept)],
        [kustomization('new', {}, later)],
        [kustomization('old', {}, later)],
      )
    expect(await renamed(kept)).toEqual(['created new', 'deleted old', 'drifted data'])
    expect(await renamed(data)).toEqual([
      'created new',
      'deleted old',
      'recreated data (race)',
      MOVED,
    ])
  })

  it('forces although the same commit switches force off', async () => {
    const [old, current] = [
      claim('data', { storageClassName: 'a' }),
      claim('data', { storageClassName: 'b' }),
    ]
    const on = { force: true }
    expect(
      await compared(
        [kustomization('apps', on, old)],
        [kustomization('apps', {}, current)],
        [kustomization('apps', on, current)],
      ),
    ).toEqual(['drifted apps', 'recreated data (race)', HAZARD])
  })
})

describe('an object that passes to another applier', () => {
  const moved = (from: object, to: object, object = data) =>
    compared(
      [kustomization('a', { ...from }, object), kustomization('b', { ...to })],
      [kustomization('a', { ...from }), kustomization('b', { ...to }, object)],
    )

  it('is recreated in some orders, and in every one if the taker waits for the giver', async () => {
    expect(await moved({}, {})).toEqual(['recreated data (race)', MOVED])
    expect(await moved({}, waitingFor('a'))).toEqual(['recreated data', MOVED])
  })

  it('is safe if the giver waits for the taker, or does not prune it', async () => {
    expect(await moved(waitingFor('b'), {})).toEqual(['drifted data'])
    expect(await moved({ prune: false }, {})).toEqual(['drifted data'])
    expect(await moved({}, {}, marked(data, 'prune', 'disabled'))).toEqual(['drifted data'])
  })

  it('is safe if a parent takes it from the child that it removes, unless that child still runs', async () => {
    const child = kustomization('child', {}, data)
    expect(await compared([child], [data])).toEqual(['deleted child', 'drifted data'])
    expect(
      await compared([child], [data], [kustomization('child', {}, data, page('a'))]),
    ).toContain('recreated data (race)')
  })

  it('may be lost for good between two releases', async () => {
    expect(
      await compared(
        [release('a', {}, data), release('b', {})],
        [release('a', {}), release('b', {}, data)],
      ),
    ).toEqual(['deleted data (race)', MOVED])
  })

  it('is recreated when its release is renamed', async () => {
    expect(await compared([release('a', {}, data)], [release('b', {}, data)])).toEqual([
      'created b',
      'deleted a',
      'recreated data (race)',
      MOVED,
    ])
  })

  it('is plainly deleted if the taker goes with its Namespace', async () => {
    const home = named('v1', 'Namespace', 'flux')
    const [a, b] = [kustomization('a', {}, data), kustomization('b', {}, data)]
    expect(await compared([home, a, b], [a, b])).toEqual([
      'deleted a',
      'deleted b',
      'deleted data',
      'deleted flux',
      'warnings: contents-deleted',
    ])
  })

  it('is lost if the taker is suspended', async () => {
    expect(await moved({}, { suspend: true })).toEqual([
      'deleted data',
      'untouched data: suspended',
    ])
  })

  it('reinstalls a release, with one warning for all that a rename moves', async () => {
    const items = [release('web', {}, data), page('a')]
    expect(
      await compared([kustomization('old', {}, ...items)], [kustomization('new', {}, ...items)]),
    ).toEqual([
      'created new',
      'deleted old',
      'recreated a (race)',
      'recreated data (race)',
      'recreated web (race)',
      MOVED,
    ])
  })
})

describe('a dependency', () => {
  const edit = (dependency: ReturnType<typeof kustomization>, later = dependency) =>
    compared(
      [dependency, kustomization('apps', waitingFor('first'), page('a'), data)],
      [later, kustomization('apps', waitingFor('first'), page('a', 'new'))],
    )

  it('that now fails blocks the changes of its dependents, and their pruning', async () => {
    const first = kustomization('first', {})
    expect(
      await edit(first, { ...first, failures: [errorFinding('build-failed', 'It fails.')] }),
    ).toEqual(['drifted a (blocked)'])
  })

  it('that already failed blocks them, and hides no deletion', async () => {
    const first = {
      ...kustomization('first', {}),
      failures: [errorFinding('build-failed', 'It fails.')],
    }
    expect(await edit(first)).toEqual([
      'deleted data (blocked)',
      'drifted a (blocked)',
      'warnings: held-up',
    ])
  })

  it('that is new and nowhere declared may block them', async () => {
    const from = (spec: JsonMap) =>
      compared(
        [kustomization('apps', spec, page('a'))],
        [kustomization('apps', waitingFor('typo'), page('a', 'new'))],
      )
    expect(await from({})).toEqual(['drifted a (blocked)', 'drifted apps'])
    expect(await from(waitingFor('typo'))).toEqual(['drifted a'])
  })

  it('that is suspended holds them back', async () => {
    expect(await edit(kustomization('first', { suspend: true }))).toEqual([
      'untouched a: suspended',
      'untouched data: suspended',
      'warnings: held-up',
    ])
  })
})

describe('a manifest that Flux was told not to apply', () => {
  const frozen = (object: KubeObject) => marked(object, 'reconcile', 'disabled')

  it('changes no field by losing that marker, but brings what had piled up', async () => {
    expect(await compared([frozen(page('a'))], [page('a')])).toEqual(['warnings: resumed'])
    expect(await compared([frozen(page('a'))], [page('a', 'new')])).toEqual([
      'drifted a',
      'warnings: resumed',
    ])
  })

  it('is not protected by its suspension either', async () => {
    const web = release('web', { suspend: true }, data)
    expect(await compared([web], [])).toEqual(['deleted web', 'untouched data: suspended'])
    expect(await compared([{ ...web, object: frozen(web.object) }], [])).toEqual([
      'deleted data',
      'deleted web',
      'warnings: marker-not-applied',
    ])
  })
})
