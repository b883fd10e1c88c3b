import { existsSync } from 'node:fs'
import fc from 'fast-check'
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest'
import { FileTree, memoryTree } from '../../src/files/tree.ts'
import { featuresOf } from '../../src/kustomize/controller-settings.ts'
import { outlineOf } from '../../src/kustomize/may-yield.ts'
import { readsOf, Walks } from '../../src/kustomize/walks.ts'
import { sha256 } from '../../src/lib/hash.ts'
import { pathOfCacheFolder, readCache } from '../../src/net/cache.ts'
import { planInProcess } from '../support/in-process.ts'
import { bootstrap, configMap, declare, kustomization, yaml } from '../support/manifests.ts'
import { newDirectory } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'
import { treeOf } from '../support/trees.ts'

describe('a walk that an earlier run has kept', () => {
  beforeEach(() => void vi.stubEnv('FLUX_PLAN_CACHE', newDirectory()))
  afterEach(() => void vi.unstubAllEnvs())

  const REQUEST = { spec: {}, path: 'app', decrypts: false, features: featuresOf(undefined) }
  const FILES = {
    'app/kustomization.yaml': {
      resources: ['../base'],
      secretGenerator: [{ name: 'login', literals: ['password=hunter-two'] }],
    },
    'base/kustomization.yaml': { resources: ['a.yaml'] },
    'base/a.yaml': configMap('shop/a'),
    'base/b.yaml': configMap('shop/b'),
  }

  /** One run on these files, with the paths whose content it has looked at. */
  async function run(files, request = REQUEST) {
    const opened = []
    const watched = [...treeOf(files).files].map(([path, file]) => [
      path,
      { ...file, read: () => opened.push(path) && file.read() },
    ])
    const walks = new Walks()
    const inputs = await walks.inputsIn(new FileTree(watched), request)
    const outline = outlineOf(inputs)
    const answer = outline.remember('names a', () => outline.mayHold('name: a'))
    walks.save()
    const summary = { key: inputs.key, paths: readsOf(inputs).map(({ path }) => path), answer }
    return { inputs, summary, opened }
  }

  it('opens no file, until more than its summary is asked for', async () => {
    const cold = await run(FILES)
    const warm = await run({ ...FILES, 'base/b.yaml': configMap('shop/edited') })
    expect([warm.summary, warm.opened]).toEqual([cold.summary, []])
    expect(warm.inputs.traits.generated).toEqual([{ kind: 'Secret', name: 'login' }])
  })

  it.each([
    ['one of its files is edited', { 'base/a.yaml': configMap('shop/edited') }],
    ['a base lists another file', { 'base/kustomization.yaml': { resources: ['b.yaml'] } }],
    ['a file is added', { 'base/kustomization.yml': {} }],
    ['the spec differs', {}, { ...REQUEST, spec: { targetNamespace: 'other' } }],
  ])('is not used if %s', async (_, edits, request = REQUEST) => {
    const before = await run(FILES)
    const warm = await run({ ...FILES, ...edits }, request)
    vi.stubEnv('FLUX_PLAN_SHORTCUTS', 'off')
    expect(warm.summary).toEqual((await run({ ...FILES, ...edits }, request)).summary)
    expect(warm.summary.key).not.toBe(before.summary.key)
  })

  it('holds paths and digests, and no content', async () => {
    await run(FILES)
    const layout = sha256(JSON.stringify([Object.keys(FILES), []]))
    const kept = readCache(`walks ${SOURCE_DIGEST} ${layout}`).toString()
    expect(kept).toContain('base/a.yaml')
    expect(kept).not.toMatch(/hunter|password|login/)
  })

  it('is not kept for files from outside the checkout', async () => {
    const walks = new Walks()
    const contents = [...treeOf(FILES).files].map(([path, file]) => [path, file.read()])
    await walks.inputsIn(memoryTree(contents), REQUEST)
    walks.save()
    expect(existsSync(pathOfCacheFolder('shared'))).toBe(false)
  })
})

suite('plans with the walks of the default branch', ['kustomize'], () => {
  const NAMES = ['one', 'two', 'three']

  /** Each app lists one of the shared files, and may declare a child that builds that folder. */
  function filesOf({ reads, nests, texts }) {
    const child = (name) =>
      kustomization(`${name}-child`, { path: './shared', targetNamespace: name })
    const apps = NAMES.flatMap((name, index) => [
      [
        `${name}/kustomization.yaml`,
        yaml({ namePrefix: `${name}-`, resources: ['own.yaml', `../shared/${reads[index]}.yaml`] }),
      ],
      [`${name}/own.yaml`, yaml(nests[index] ? child(name) : configMap('shop/own'))],
      [`shared/${index}.yaml`, yaml(configMap(`shop/page${index}`, { text: `t${texts[index]}` }))],
    ])
    const appliers = NAMES.map((name) => kustomization(name))
    return { ...bootstrap(), ...declare(...appliers), ...Object.fromEntries(apps) }
  }

  it('keep no record of a build whose spec holds a secret', async () => {
    const keptPathsWith = async (patch) => {
      const patches = [{ target: { kind: 'Secret' }, patch }]
      const files = {
        ...bootstrap(),
        ...declare(kustomization('apps', { patches })),
        'apps/a.yaml': yaml(configMap('shop/a')),
      }
      const { directory } = await pullRequest(files)
      const FLUX_PLAN_CACHE = newDirectory()
      await planInProcess(directory, ['--validate=off', '--base=main', '--all'], {
        FLUX_PLAN_CACHE,
      })
      vi.stubEnv('FLUX_PLAN_CACHE', FLUX_PLAN_CACHE)
      const layout = sha256(JSON.stringify([Object.keys(files).sort(), []]))
      const kept = readCache(`walks ${SOURCE_DIGEST} ${layout}`).toString()
      vi.unstubAllEnvs()
      return kept
    }
    const adding = (path) => JSON.stringify([{ op: 'add', path, value: 'hunter-two' }])
    expect(await keptPathsWith(adding('/metadata/labels/a'))).toContain('apps/a.yaml')
    expect(await keptPathsWith(adding('/stringData/key'))).not.toContain('apps/a.yaml')
  })

  it('equal plans without shortcuts, after each of a series of random edits', async () => {
    const state = { reads: [0, 1, 2], nests: [0, 0, 1], texts: [0, 0, 0] }
    const repository = await pullRequest(filesOf(state))
    const warm = { FLUX_PLAN_CACHE: newDirectory() }
    const plan = async (env, ...flags) => {
      const args = ['--validate=off', '--base=HEAD^', '--head=HEAD', ...flags]
      const { stats, ...rest } = await planInProcess(repository.directory, args, env)
      return rest
    }
    const edit = fc.tuple(fc.constantFrom(...Object.keys(state)), fc.nat(2))
    for (const [field, index] of fc.sample(edit, { seed: 34, numRuns: 12 })) {
      await plan(warm, '--all')
      state[field][index] = (state[field][index] + 1) % (field === 'nests' ? 2 : 3)
      await repository.commit(filesOf(state))
      expect(await plan(warm)).toEqual(await plan({ FLUX_PLAN_SHORTCUTS: 'off' }))
    }
  })
})
