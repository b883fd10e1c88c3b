import { expect, it } from 'vitest'
import { changeTo, expectNoTrace, expectPlan } from '../support/assertions.ts'
import {
  configMap,
  DECRYPTS,
  fleet,
  helmRelease,
  secret,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { encrypt, encryptData, SOPS_TOOLS } from '../support/sops.ts'
import { suite } from '../support/suite.ts'

const generator = (entry) => ({
  'apps/kustomization.yaml': yaml({
    secretGenerator: [
      { name: 'login', namespace: 'shop', options: { disableNameSuffixHash: true }, ...entry },
    ],
  }),
})
const LOGIN = yaml(secret('shop/login', { user: 'steady-Value-1', pass: 'before-Value-2' }))
const patched = {
  'apps/kustomization.yaml': yaml({ resources: ['login.yaml'], patches: [{ path: 'patch.yaml' }] }),
  'apps/login.yaml': yaml(secret('shop/login', { other: 'x' })),
}
const inFile = (name, content) => [
  `a generator file ${name}`,
  name,
  () => encrypt(name, content),
  generator({ files: [name] }),
  name.endsWith('ini') ? '["main"]["pass"]' : '["pass"]',
  `data["${name}"]`,
]

const FORMS = [
  ['a Secret', 'login.yaml', () => encryptData(LOGIN), {}, '["stringData"]["pass"]', 'data.pass'],
  [
    'a patch',
    'patch.yaml',
    () => encryptData(LOGIN),
    patched,
    '["stringData"]["pass"]',
    'data.pass',
  ],
  [
    'another kind',
    'web.yaml',
    () =>
      encrypt(
        'web.yaml',
        yaml(helmRelease('shop/web', { values: { pass: 'before-Value-2' } })),
        '--encrypted-regex',
        '^pass$',
      ),
    {},
    '["spec"]["values"]["pass"]',
    'spec.values.pass',
  ],
  [
    'a generator env',
    'a.env',
    () => encrypt('a.env', 'user=steady-Value-1\npass=before-Value-2\n'),
    generator({ envs: ['a.env'] }),
    '["pass"]',
    'data.pass',
  ],
  inFile('a.yaml', 'pass: before-Value-2\n'),
  inFile('a.json', '{"pass": "before-Value-2"}'),
  inFile('a.ini', '[main]\npass = before-Value-2\n'),
]

suite('SOPS without a key', ['kustomize', ...SOPS_TOOLS], () => {
  it.each(FORMS)(
    'in %s: names a rotated key, ignores a new recipient, and needs spec.decryption',
    async (_, name, make, others, key, path) => {
      const file = await make()
      const base = { ...fleet(DECRYPTS), ...others, [`apps/${name}`]: file.text }
      expectPlan(await planOf(base, { [`apps/${name}`]: await file.addRecipient() }, '--no-helm'))

      const rotated = { [`apps/${name}`]: await file.set(key, 'after-Value-3') }
      const plan = await planOf(base, rotated, '--no-helm')
      expect([plan.errors, plan.changes]).toMatchObject([
        [],
        [{ action: 'drifted', fields: [{ path, masked: true }] }],
      ])
      expect(JSON.stringify(plan)).not.toMatch(/ENC\[|age1|lastmodified/)
      expectPlan(
        await planOf({ ...base, ...fleet() }, rotated, '--no-helm'),
        'errors: sops-without-decryption',
      )
    },
  )

  it('warns when an encrypted Secret is committed in plain text, and still hides it', async () => {
    const plan = await planOf(
      { ...fleet(DECRYPTS), 'apps/login.yaml': (await encryptData(LOGIN)).text },
      { 'apps/login.yaml': LOGIN },
    )
    expectPlan(plan, 'drifted Secret/shop/login', 'warnings: secret-unencrypted')
    expectNoTrace(JSON.stringify(plan), ['steady-Value-1', 'before-Value-2'])
  })

  it('hides a value of another kind that was encrypted and is now plain', async () => {
    const plain = yaml(configMap('shop/page', { pass: 'before-Value-2' }))
    const plan = await planOf(
      { ...fleet(DECRYPTS), 'apps/page.yaml': (await encryptData(plain)).text },
      { 'apps/page.yaml': plain },
    )
    expect(changeTo(plan, 'ConfigMap/shop/page').fields).toMatchObject([
      { before: '***', after: '***', masked: true },
    ])
  })

  it('drifts exactly the consumers of a variable whose ciphertext changes', async () => {
    const variables = await encryptData(yaml(secret('flux-system/vars', { A: 'a', B: 'b' })))
    const users = yaml(configMap('shop/a', { text: '${A}' }), configMap('shop/b', { text: '${B}' }))
    const base = {
      ...fleet({ ...DECRYPTS, ...variablesFrom('Secret', 'vars') }),
      'apps/vars.yaml': variables.text,
      'apps/users.yaml': users,
    }
    expectPlan(
      await planOf(base, { 'apps/vars.yaml': await variables.set('["stringData"]["A"]', 'c') }),
      'drifted Secret/flux-system/vars',
      'drifted ConfigMap/shop/a',
    )
  })

  it('lists a document that is encrypted whole as unchecked', async () => {
    const plan = await planOf(
      { ...fleet(DECRYPTS), 'apps/a.yaml': yaml(configMap('shop/a')) },
      { 'apps/login.yaml': (await encrypt('login.yaml', LOGIN)).text },
    )
    expectPlan(plan, 'unchecked: unknown-value')
    expect(JSON.stringify(plan)).not.toContain('ENC[')
  })
})
