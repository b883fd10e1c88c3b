import fc from 'fast-check'
import { expect, it } from 'vitest'
import {
  allOutput,
  choiceOf,
  damage,
  sampling,
  secretValue,
  spelling,
  tracesOf,
  whole,
} from '../support/hiding-places.ts'
import { configMap, fleet, secret, variablesFrom, yaml } from '../support/manifests.ts'
import { pullRequest } from '../support/repository.ts'
import { marked, resourceSet, staticProvider } from '../support/resource-sets.ts'
import { suite } from '../support/suite.ts'

const pipeline = choiceOf({
  copied: '',
  b64enc: ' | b64enc',
  upper: ' | upper',
  trunc: ' | trunc 9',
  toYaml: ' | toYaml',
  sha256sum: ' | sha256sum',
  fail: ' | fail',
})

const carrier = choiceOf({
  ConfigMap: (name, text) => configMap(name, { a: text }),
  Secret: (name, text) => secret(name, { a: text }),
  key: (name, text) => configMap(name, { [text]: 'a' }),
})

/** Each gives a ResourceSet's spec, the object that it generates, and the objects beside it. */
const origin = choiceOf({
  input: ({ id, use }) => ({
    spec: { inputs: [{ pass: `\${V${id}}` }] },
    made: use('inputs.pass'),
  }),
  provider: ({ id, use }) => ({
    spec: { inputsFrom: [{ name: `from${id}` }] },
    made: use('inputs.pass'),
    others: [staticProvider(`from${id}`, { pass: `\${V${id}}` })],
  }),
  written: ({ name, value }) => ({ made: secret(name, { a: value }) }),
  'written beside an input': ({ name, value }) => ({
    spec: { inputs: [{ user: 'api' }] },
    made: secret(name, { a: `<< inputs.user >>:${value}` }),
  }),
  copyFrom: ({ name }) => ({
    made: secret(name, undefined, marked({ copyFrom: 'flux-system/vars' })),
  }),
  checksumFrom: ({ name }) => ({
    made: configMap(name, {}, marked({ checksumFrom: 'Secret/flux-system/vars' })),
  }),
})

const form = fc.oneof(
  choiceOf({ resources: (made) => ({ resources: [made] }) }),
  fc.tuple(spelling, fc.oneof(whole, whole, damage)).map(([spell, harm]) => ({
    name: `template (${spell.name}, ${harm.name})`,
    make: (made) => ({ resourcesTemplate: harm.make(spell.make(made)) }),
  })),
)

function objectsOf([from, through, into, written], id, value) {
  const name = `shop/made${id}`
  const use = (input) => into.make(name, `<< ${input}${through.make} >>`)
  const { spec, made, others = [] } = from.make({ id, name, value, use })
  return [resourceSet({ ...spec, ...written.make(made) }, {}, `flux-system/set${id}`), ...others]
}

suite('secrets in ResourceSets', ['kustomize', 'helm'], () => {
  it('reach no output through an input, a function, a copy or a template, broken or whole', async () => {
    const place = fc.noBias(fc.tuple(origin, pipeline, carrier, form))
    const places = fc.sample(fc.tuple(place, secretValue, secretValue), sampling(1, 16))
    const filesAt = (side) => {
      const values = places.map(([, ...both]) => both[side])
      // Only what a template reads is a variable: the others must be hidden without the help of a
      // known value.
      const variables = places.flatMap(([[{ name }]], id) =>
        name.startsWith('written') ? [] : [[`V${id}`, `${values[id]}`]],
      )
      const objects = places.flatMap(([steps], id) => objectsOf(steps, id, values[id]))
      return {
        'apps/all.yaml': yaml(
          secret('flux-system/vars', Object.fromEntries(variables)),
          ...objects,
        ),
      }
    }
    const repository = await pullRequest(
      { ...fleet(variablesFrom('Secret', 'vars')), ...filesAt(0) },
      filesAt(1),
    )
    const plan = await repository.plan()
    const text = await allOutput(repository, plan, ['build'])
    const leaks = places.filter(([, ...values]) =>
      values.some((value) => tracesOf(value, text).length > 0),
    )
    expect(leaks.map(([steps]) => steps.map(({ name }) => name).join(' > '))).toEqual([])
    expect(plan.changes.filter(({ id }) => id.includes('/shop/made')).length).toBeGreaterThan(4)
  })
})
