import { expect, it } from 'vitest'
import { expectFindings, linesOf } from '../support/findings.ts'
import { DECRYPTS, fleet, namespace, secret, yaml } from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { encrypt, encryptData, SOPS_TOOLS } from '../support/sops.ts'
import { suite } from '../support/suite.ts'

const CODE = 'sops-edited-by-hand'
const SHOP = fleet(DECRYPTS, namespace('shop'))
const login = () => encryptData(yaml(secret('shop/login', { user: 'clerk', pasword: 'hunter2' })))

suite(CODE, ['kustomize', ...SOPS_TOOLS], () => {
  it('finds a renamed key in a manifest that also moves, and in an env file', async () => {
    const [manifest, env] = [
      (await login()).text,
      (await encrypt('a.env', 'TOKN=a\nUSER=b\n')).text,
    ]
    const listing = (file) =>
      yaml({
        namespace: 'shop',
        resources: [file],
        secretGenerator: [{ name: 'env', envs: ['a.env'] }],
      })
    const head = {
      'apps/kustomization.yaml': listing('new.yaml'),
      'apps/old.yaml': null,
      'apps/new.yaml': manifest.replace('pasword', 'password'),
      'apps/a.env': env.replace('TOKN', 'TOKEN'),
    }
    const plan = await planOf(
      {
        ...SHOP,
        'apps/kustomization.yaml': listing('old.yaml'),
        'apps/old.yaml': manifest,
        'apps/a.env': env,
      },
      head,
    )
    expectFindings(
      plan,
      CODE,
      /^errors .*TOKEN was encrypted for the key TOKN/,
      /^errors .*stringData.password was encrypted for the key stringData.pasword/,
    )
    expect(linesOf(plan, CODE, head).map((line) => line.split('ENC')[0])).toEqual([
      'TOKEN=',
      'password: ',
    ])
    expect(JSON.stringify(plan)).not.toContain('ENC[')
  })

  it('is silent on an edit by sops, and on a copy under another name', async () => {
    const file = await login()
    const head = {
      'apps/login.yaml': await file.set('["stringData"]["password"]', 'hunter2'),
      'apps/copy.yaml': file.text.replace('name: login', 'name: copy'),
    }
    expectFindings(await planOf({ ...SHOP, 'apps/login.yaml': file.text }, head), CODE)
  })
})
