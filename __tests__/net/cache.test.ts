import {
  existsSync,
  readdirSync,
  readFileSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest'
import { pathOfCacheFolder, readCache, trimCacheFolder, writeCache } from '../../src/net/cache.ts'
import { findOnPath } from '../../src/programs/find.ts'
import { chart, page, release, template } from '../support/charts.ts'
import { planInProcess } from '../support/in-process.ts'
import { configMap, fleet, secret, yaml } from '../support/manifests.ts'
import { BASE_ENV, newDirectory, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const entriesIn = (folder) =>
  (existsSync(folder) ? readdirSync(folder) : []).map((name) => join(folder, name))

describe('an entry of the cache', () => {
  beforeEach(() => void vi.stubEnv('FLUX_PLAN_CACHE', newDirectory()))
  afterEach(() => void vi.unstubAllEnvs())
  const entries = () => entriesIn(pathOfCacheFolder('shared'))

  it('is read back only whole, and only under its own key', () => {
    writeCache('one', Buffer.from('first content'), 'shared')
    const [path] = entries()
    const sealed = readFileSync(path)
    expect([String(readCache('one')), sealed.includes('content')]).toEqual(['first content', false])

    writeCache('two', Buffer.from('second content'), 'shared')
    writeFileSync(
      entries().find((other) => other !== path),
      sealed,
    )
    expect(readCache('two')).toBeUndefined()

    for (let index = 0; index < sealed.length; index++) {
      const flipped = sealed.map((byte, at) => (at === index ? byte ^ 1 : byte))
      for (const damaged of [flipped, sealed.subarray(0, index)]) {
        writeFileSync(path, damaged)
        expect(readCache('one')).toBeUndefined()
      }
    }
  })

  it('goes when its folder is too large or it is long unused, the least recently used first', () => {
    const daysUnused = { stale: 15, old: 3, reused: 4, recent: 1 }
    for (const [key, days] of Object.entries(daysUnused)) {
      const before = entries()
      writeCache(key, Buffer.from(key), 'shared')
      const path = entries().find((each) => !before.includes(each))
      if (key === 'old') truncateSync(path, 256 * 1024 * 1024)
      const time = Date.now() / 1000 - days * 86400
      utimesSync(path, time, time)
    }
    readCache('reused')
    trimCacheFolder(pathOfCacheFolder('shared'))
    expect(entries()).toHaveLength(2)
    expect(Object.keys(daysUnused).filter((key) => readCache(key))).toEqual(['reused', 'recent'])
  })

  it('is neither read nor written without shortcuts, and a cache that is a file is no fault', () => {
    writeCache('one', Buffer.from('1'), 'shared')
    vi.stubEnv('FLUX_PLAN_SHORTCUTS', 'off')
    writeCache('two', Buffer.from('2'), 'shared')
    expect([readCache('one'), entries().length]).toEqual([undefined, 1])
    vi.stubEnv('FLUX_PLAN_SHORTCUTS', '')
    vi.stubEnv('FLUX_PLAN_CACHE', entries()[0])
    writeCache('two', Buffer.from('2'), 'shared')
    expect(readCache('two')).toBeUndefined()
  })
})

suite('builds and renders between runs', ['kustomize', 'helm'], () => {
  const ARGS = ['--validate=off', '--base=HEAD^', '--head=HEAD']

  /** The real programs, behind scripts that note each build and render. */
  function countingPrograms(kustomizeVersion) {
    const folder = newDirectory()
    const script = (name, version) =>
      `#!/bin/sh\ncase $1 in version) ${version};; *) echo ${name} >> ${folder}/log;; esac\nexec ${findOnPath(name)} "$@"\n`
    writeTree(folder, {
      log: '',
      kustomize: script('kustomize', kustomizeVersion ? `echo ${kustomizeVersion}; exit` : ':'),
      helm: script('helm', ':'),
    })
    const takeRuns = () => {
      const runs = readFileSync(join(folder, 'log'), 'utf8').split('\n').filter(Boolean)
      writeFileSync(join(folder, 'log'), '')
      return runs
    }
    return { PATH: `${folder}:${BASE_ENV.PATH}`, takeRuns }
  }

  const TEMPLATES = page('size: "{{ .Values.size }}"\n  salt: {{ randAlpha 5 }}', 'rendered')
  const filesOf = ({ text, prefix, hasExtra, size, version, setting, spec, password }) => ({
    ...fleet(spec ? { commonMetadata: { labels: { spec: `s${spec}` } } } : {}),
    ...chart(TEMPLATES + page(`chart: v${version}`, 'version'), `1.0.${version}`),
    ...release({ values: { size } }),
    'apps/kustomization.yaml': yaml({
      resources: ['app.yaml', 'web'],
      configMapGenerator: [{ name: 'settings', namespace: 'shop', files: ['settings.txt'] }],
    }),
    'apps/settings.txt': `setting ${setting}`,
    'apps/web/kustomization.yaml': yaml({
      namePrefix: `p${prefix}-`,
      resources: [
        'page.yaml',
        ...(hasExtra ? ['extra.yaml'] : []),
        ...(password > 1 ? ['login.yaml'] : []),
      ],
    }),
    'apps/web/page.yaml': yaml(configMap('shop/page', { text: `t${text}` })),
    'apps/web/extra.yaml': yaml(configMap('shop/extra')),
    'apps/web/login.yaml': yaml(secret('shop/login', { password: `hunter-${password}` })),
  })
  const START = {
    text: 0,
    prefix: 0,
    hasExtra: 1,
    size: 0,
    version: 0,
    setting: 0,
    spec: 0,
    password: 0,
  }

  it('give the plan of a cold run, after each of a series of random edits', async () => {
    const repository = await pullRequest(filesOf(START))
    const warm = { FLUX_PLAN_CACHE: newDirectory() }
    const edit = fc.dictionary(fc.constantFrom(...Object.keys(START)), fc.nat(2), {
      minKeys: 1,
      maxKeys: 3,
    })
    let state = START
    let changes = 0
    for (const edited of fc.sample(edit, { seed: 34, numRuns: 8 })) {
      state = { ...state, ...edited }
      await repository.commit(filesOf(state))
      const cold = await planInProcess(repository.directory, ARGS)
      expect(await planInProcess(repository.directory, ARGS, warm)).toEqual(cold)
      changes += cold.changes.length
    }
    expect(changes).toBeGreaterThan(8)
  })

  it('start no program again, unless an entry is damaged or the program is another version', async () => {
    const { directory } = await pullRequest(filesOf(START), filesOf({ ...START, size: 1 }))
    const FLUX_PLAN_CACHE = newDirectory()
    const planWith = async ({ PATH, takeRuns }) => ({
      plan: await planInProcess(directory, ARGS, { PATH, FLUX_PLAN_CACHE }),
      runs: takeRuns().sort(),
    })
    const programs = countingPrograms()
    const cold = await planWith(programs)
    expect(new Set(cold.runs)).toEqual(new Set(['helm', 'kustomize']))
    expect(await planWith(programs)).toEqual({ plan: cold.plan, runs: [] })
    expect(new Set((await planWith(countingPrograms('v5.99.0'))).runs)).toEqual(
      new Set(['kustomize']),
    )
    for (const folder of ['shared', 'private'])
      for (const path of entriesIn(join(FLUX_PLAN_CACHE, folder))) truncateSync(path, 40)
    expect(await planWith(programs)).toEqual(cold)
  })

  it('survive two runs at once', async () => {
    const repository = await pullRequest(filesOf(START), filesOf({ ...START, text: 1 }))
    repository.env = { FLUX_PLAN_CACHE: newDirectory() }
    const [one, other] = await Promise.all([repository.plan(), repository.plan()])
    expect([one, await repository.plan()]).toEqual([other, other])
  })

  const PLAIN = configMap('shop/page')
  it.each([
    [
      'a Secret',
      (value) => ({ 'apps/page.yaml': yaml(secret('shop/login', { value })) }),
      'kustomize',
    ],
    [
      'a generated Secret',
      (value) => ({
        'apps/kustomization.yaml': yaml({
          secretGenerator: [{ name: 'login', namespace: 'shop', literals: [`key=${value}`] }],
        }),
      }),
      'kustomize',
    ],
    [
      'a Secret inside the text of a ConfigMap',
      (value) => ({
        'apps/page.yaml': yaml({ ...PLAIN, data: { text: yaml(secret('shop/login', { value })) } }),
      }),
      'kustomize',
    ],
    [
      'a Secret that a chart renders',
      (value) => ({
        ...chart(template('Secret', 'login', 'stringData: {key: {{ .Values.value }} }')),
        ...release({ values: { value } }),
      }),
      'helm',
    ],
    [
      'a copy in the annotation of an empty Secret',
      (value) => ({
        ...chart(
          template('Secret', 'login', '', '  annotations: {original: {{ .Values.value }} }'),
        ),
        ...release({ values: { value } }),
      }),
      'helm',
    ],
    [
      'values from a Secret',
      (value) => ({
        ...chart(page('key: {{ .Values.value }}')),
        ...release({ valuesFrom: [{ kind: 'Secret', name: 'values' }] }),
        'apps/values.yaml': yaml(secret('shop/values', { 'values.yaml': `value: ${value}` })),
      }),
      'helm',
    ],
  ])('keep nothing of %s', async (_, filesWith, program) => {
    const { directory } = await pullRequest(
      { ...fleet(), ...filesWith('hunter-one') },
      filesWith('hunter-two'),
    )
    const { PATH, takeRuns } = countingPrograms()
    const env = { PATH, FLUX_PLAN_CACHE: newDirectory() }
    await planInProcess(directory, ARGS, env)
    // The root's build is the one that holds no secret.
    const withSecrets = takeRuns()
      .filter((name) => name === program)
      .slice(program === 'kustomize' ? 1 : 0)
    await planInProcess(directory, ARGS, env)
    expect(withSecrets.length).toBeGreaterThan(1)
    expect(takeRuns().filter((name) => name === program)).toEqual(withSecrets)
  })

  it('are kept with a Secret that has no values', async () => {
    const empty = (name) => ({ 'apps/page.yaml': yaml(secret(`shop/${name}`, undefined)) })
    const { directory } = await pullRequest({ ...fleet(), ...empty('one') }, empty('two'))
    const { PATH, takeRuns } = countingPrograms()
    const env = { PATH, FLUX_PLAN_CACHE: newDirectory() }
    const cold = await planInProcess(directory, ARGS, env)
    expect(takeRuns()).toHaveLength(3)
    expect([await planInProcess(directory, ARGS, env), takeRuns()]).toEqual([cold, []])
  })

  it('are not shared if they read files from outside the checkout', async () => {
    const outside = writeTree(newDirectory(), { 'page.yaml': yaml(PLAIN) })
    const reading = (name) =>
      fleet({ path: './', targetNamespace: name, sourceRef: { kind: 'Bucket', name: 'far' } })
    const { directory } = await pullRequest(reading('one'), reading('two'))
    const FLUX_PLAN_CACHE = newDirectory()
    await planInProcess(directory, [...ARGS, `--source=Bucket/flux-system/far=${outside}`], {
      FLUX_PLAN_CACHE,
    })
    const counts = ['shared', 'private'].map(
      (name) => entriesIn(join(FLUX_PLAN_CACHE, name)).length,
    )
    // The root has a build for each revision, and one entry for what those read.
    expect(counts).toEqual([3, 2])
  })
})
