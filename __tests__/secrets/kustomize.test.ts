import { expect, it } from 'vitest'
import { fieldsOf } from '../support/assertions.ts'
import { tracesOf } from '../support/hiding-places.ts'
import { configMap, fleet, secret, yaml } from '../support/manifests.ts'
import { serve } from '../support/programs.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const app = (kustomization, ...objects) => ({
  'apps/all.yaml': yaml(configMap('shop/steady'), ...objects),
  'apps/kustomization.yaml': yaml({ resources: ['all.yaml'], ...kustomization }),
})
const copying = (fieldPath, options, source = {}) => ({
  source: { kind: 'Secret', fieldPath: 'stringData.pass', ...source },
  targets: [{ select: { name: 'page' }, fieldPaths: [fieldPath], options }],
})
const errorsOf = async (head, ...args) =>
  (await planOf({ ...fleet(), ...app({}) }, head, ...args)).errors

suite("kustomize's errors", ['kustomize'], () => {
  it('keep their cause beside a secret', async () => {
    const patches = [{ patch: yaml(secret('shop/absent', { name: 'jibavo' })) }]
    const [{ message }] = await errorsOf(app({ patches }, secret('shop/login', { pass: 'Secret' })))
    expect(message).toMatch(
      /no resource matches strategic merge patch "Secret.v1.\[noGrp\]\/absent.shop"/,
    )
  })

  it('are withheld when they arise from the secret itself', async () => {
    const login = { ...secret('shop/login'), data: { pass: '' } }
    const patch = '- { op: add, path: /data/more, value: !!binary jibavo }'
    const errors = await errorsOf(app({ patches: [{ patch, target: { name: 'login' } }] }, login))
    expect(errors).toMatchObject([
      { code: 'build-failed', message: expect.stringContaining('is withheld') },
    ])
    expect(tracesOf('jibavo', JSON.stringify(errors))).toEqual([])
  })

  it('name a missing file of a Secret, but neither repeat nor fetch what may be its value', async () => {
    const { url, requests } = await serve((_, response) => response.end())
    const generating = (entry) =>
      errorsOf(app({ secretGenerator: [{ name: 'login', files: [entry] }] }))
    expect((await generating('tls.key'))[0].message).toContain('apps/tls.key does not exist')
    const [error] = await generating(`hook=${url}/jibavo`)
    expect([error.source.line, tracesOf('jibavo', error.message), requests]).toEqual([6, [], []])
  })

  it('give way to the line of a Secret that is not saved as UTF-8', async () => {
    const text = Buffer.from(yaml(secret('shop/login', { pass: 'jibavoé' })), 'latin1')
    const [{ message, source }] = await errorsOf({ 'apps/all.yaml': text })
    expect([source.line, message]).toEqual([7, expect.stringContaining('not saved as UTF-8')])
  })

  it('do not repeat a broken inline patch as a path', async () => {
    const errors = await errorsOf(
      app({ patchesStrategicMerge: ['kind: Secret\ndata: {a: jibavo'] }),
    )
    expect([errors[0].code, tracesOf('jibavo', errors[0].message)]).toEqual(['invalid-yaml', []])
  })
})

suite("a replacement's copy of a secret", ['kustomize'], () => {
  const page = (host) => configMap('shop/page', { url: `unset@${host}`, same: 'ab', size: 1 })

  it('is hidden without the text around it, and without a field that merely equals it', async () => {
    const files = (host, same) =>
      app(
        { replacements: [copying('data.url', { delimiter: '@' })] },
        secret('shop/login', { pass: 'ab' }),
        configMap('shop/page', { url: `unset@${host}`, same }),
      )
    const plan = await planOf({ ...fleet(), ...files('old', 'a') }, files('new', 'ab'))
    expect(fieldsOf(plan, 'ConfigMap/shop/page')).toEqual({
      'data.url': ['***@old', '***@new'],
      'data.same': ['a', 'ab'],
    })
  })

  it('is found by its value where the build takes no stand-in', async () => {
    const replacements = [
      copying('data.url', { delimiter: '@' }),
      copying('immutable', {}, { fieldPath: 'stringData.on' }),
    ]
    const head = app({ replacements }, secret('shop/login', { pass: 'jibavo', on: 'true' }), {
      ...page('db'),
      immutable: false,
    })
    const plan = await planOf({ ...fleet(), ...app({}) }, head)
    expect(plan.changes.find(({ id }) => id.endsWith('/page')).manifest.data).toEqual({
      url: '***',
      same: 'ab',
      size: 1,
    })
  })
})
