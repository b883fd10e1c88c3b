import fc from 'fast-check'
import { expect, it } from 'vitest'
import { formatPath } from '../../src/manifest/field-path.ts'
import { mapScalars } from '../../src/manifest/json.ts'
import { changeTo } from '../support/assertions.ts'
import { chart, HERE, page } from '../support/charts.ts'
import { allOutput, tracesOf, wordLike } from '../support/hiding-places.ts'
import {
  bootstrap,
  configMap,
  declare,
  deployment,
  helmRelease,
  kustomization,
  namespace,
  object,
  secret,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { pullRequest } from '../support/repository.ts'
import { resourceSet } from '../support/resource-sets.ts'
import { suite } from '../support/suite.ts'

const claim = (name) =>
  object('v1', 'PersistentVolumeClaim', name, { spec: { accessModes: ['ReadWriteOnce'] } })

/**
 * Objects with `word` where a warning, a version table or the verdict would repeat it. The head's
 * differ.
 */
const usesOf = (ns, word, isHead) => [
  deployment(`${ns}/needs`, isHead ? { envFrom: [{ secretRef: { name: word } }] } : {}),
  deployment(
    `${ns}/selects`,
    {},
    { selector: { matchLabels: { [isHead ? 'new' : 'old']: word } } },
  ),
  deployment(`${ns}/bumped`, { image: `${word}/api:${isHead ? '2.0.0' : '1.0.0'}` }),
  helmRelease(`${ns}/app`, {
    chart: { spec: HERE },
    values: { text: word, ...(isHead && { unused: word }) },
    dependsOn: isHead ? [{ name: word }] : undefined,
  }),
  isHead ? configMap(`${word}/strayed`) : claim(`${ns}/${word}`),
]

const PLACEHOLDER = 'unset'

/** A replacement of each placeholder, also of one before a slash. */
function replacementsIn(objects) {
  const targets = []
  for (const each of objects)
    mapScalars(each, (value, pointer) => {
      const select = { kind: each.kind, name: each.metadata.name }
      const fieldPaths = [formatPath(pointer).replace(/\[(\d+)\]/g, '.$1')]
      if (String(value).startsWith(PLACEHOLDER))
        targets.push({ select, fieldPaths, options: { delimiter: '/' } })
      return value
    })
  return [{ source: { kind: 'Secret', fieldPath: 'stringData.word' }, targets }]
}

/**
 * The ways in which a secret gets into other objects. Each gives a Kustomization's spec and its
 * files.
 */
const ORIGINS = {
  variable: (uses) => ({
    spec: variablesFrom('Secret', 'vars'),
    files: { 'all.yaml': yaml(...uses('${WORD}')) },
  }),
  function: (uses) => ({
    spec: variablesFrom('Secret', 'vars'),
    files: {
      'all.yaml': yaml(
        resourceSet({ inputs: [{ a: '${WORD}' }], resources: uses('<< trunc 5 inputs.a >>') }),
      ),
    },
  }),
  replacement: (uses, word) => ({
    files: {
      'all.yaml': yaml(secret('replacement/login', { word }), ...uses(PLACEHOLDER)),
      'kustomization.yaml': yaml({
        resources: ['all.yaml'],
        replacements: replacementsIn(uses(PLACEHOLDER)),
      }),
    },
  }),
}

function filesAt(isHead, [variable, copied, moved, overridden, edited]) {
  const origins = Object.entries(ORIGINS).map(([name, make]) => ({
    name,
    ...make((word) => usesOf(name, word, isHead), copied),
  }))
  const patch = yaml(secret('shop/patched', { word: overridden }))
  return {
    ...bootstrap(),
    ...chart(page('text: {{ .Values.text }}')),
    ...declare(
      secret('flux-system/vars', { WORD: variable, MOVED: moved }),
      ...origins.flatMap(({ name, spec }) => [namespace(name), kustomization(name, spec)]),
      kustomization('shop', {
        ...variablesFrom('Secret', 'vars'),
        path: isHead ? './shop/new' : './shop/old',
      }),
      kustomization('patched', { patches: [{ patch }] }),
    ),
    ...Object.fromEntries(
      origins.flatMap(({ name, files }) =>
        Object.entries(files).map(([path, text]) => [`${name}/${path}`, text]),
      ),
    ),
    'shop/old/all.yaml': yaml(isHead ? configMap('shop/left') : claim('shop/${MOVED}')),
    'shop/new/all.yaml': yaml(claim('shop/${MOVED}')),
    'patched/all.yaml': yaml(secret('shop/patched', { word: isHead ? edited : overridden })),
  }
}

suite(
  'secrets that a check, a hazard, a version or the verdict is about',
  ['kustomize', 'helm'],
  () => {
    it('reach no output, although they are ordinary words', async () => {
      const [words] = fc.sample(fc.uniqueArray(wordLike, { minLength: 5, maxLength: 5 }), {
        seed: 2,
        numRuns: 1,
      })
      const repository = await pullRequest(filesAt(false, words), filesAt(true, words))
      const plan = await repository.plan('--offline')
      const text = await allOutput(repository, plan, ['build', '--offline'], ['list', '--offline'])
      expect(words.flatMap((word) => tracesOf(word.slice(0, 5), text))).toEqual([])

      const perOrigin = Object.keys(ORIGINS).flatMap(() => ['likely-immutable', 'unused-value'])
      expect(plan.warnings.map(({ code }) => code).sort()).toEqual(
        [...perOrigin, 'no-effect', 'ordering-hazard'].sort(),
      )
      expect(text).toContain('major version 1.0.0 → 2.0.0')
      expect(
        Object.keys(ORIGINS).map((name) => changeTo(plan, `Deployment/${name}/bumped`).fields),
      ).toMatchObject(
        ['${WORD}', '***', '***'].map((host) => [{ after: `${host}/api:2.0.0`, sameSecret: true }]),
      )
    })
  },
)
