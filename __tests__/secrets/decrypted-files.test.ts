import { expect, it } from 'vitest'
import { changeTo } from '../support/assertions.ts'
import { tracesOf } from '../support/hiding-places.ts'
import { configMap, DECRYPTS, deployment, fleet, yaml } from '../support/manifests.ts'
import { pullRequest } from '../support/repository.ts'
import { encrypt, SOPS_TOOLS } from '../support/sops.ts'
import { suite } from '../support/suite.ts'

const VALUES = [
  'jibavo',
  'zumika',
  'vowaju',
  'jagixo',
  'zobuki',
  'vimaxa',
  'jumoki',
  'zawovi',
  73_114_925,
]
const [USER, WORD, ADDED, IN_FILE, IN_ENV, IN_PATCH, IN_BYTES, MOVED, PIN] = VALUES

const web = (name, ...env) => yaml(deployment(`shop/${name}`, { image: 'shown:1', env }))

/** Files that SOPS encrypts, each as its name, its text and the flags of sops. */
const FILES = [
  ['list.yaml', web('list', { name: USER, value: WORD }), '--encrypted-regex=^env$'],
  [
    'moved.sops.yaml',
    yaml(configMap('shop/moved', { pin: String(PIN) })),
    '--encrypted-regex=^data$',
  ],
  ['patch.yaml', web('patched', { name: 'A', value: IN_PATCH }), '--encrypted-regex=^value$'],
  ['values.yaml', `users:\n  - ${IN_FILE}\n`],
  ['a.env', `PASS=${IN_ENV}\n`],
]

const others = (moved) => ({
  ...fleet(DECRYPTS),
  'apps/patched.yaml': web('patched'),
  'apps/kustomization.yaml': yaml({
    namespace: 'shop',
    resources: ['list.yaml', moved, 'patched.yaml'],
    patches: [{ path: 'patch.yaml' }],
    configMapGenerator: [
      { name: 'file', files: ['values.yaml'] },
      { name: 'env', envs: ['a.env'] },
    ],
  }),
})

async function bothForms() {
  const encrypted = { ...others('moved.sops.yaml'), 'apps/renamed.yaml': null }
  const plain = others('renamed.yaml')
  for (const [name, text, ...flags] of FILES) {
    encrypted[`apps/${name}`] = (await encrypt(name, text, ...flags)).text
    plain[`apps/${name}`] = text
  }
  const edits = {
    'apps/moved.sops.yaml': null,
    'apps/renamed.yaml': yaml(configMap('shop/moved', { pin: String(PIN), added: ADDED })),
  }
  return { encrypted, plain: { ...plain, ...edits } }
}

const tracesIn = (text) => VALUES.flatMap((value) => tracesOf(value, text))

suite('a file that SOPS encrypts at only one revision', ['kustomize', ...SOPS_TOOLS], () => {
  it('stays hidden when it is committed decrypted, in the plan and in build', async () => {
    const { encrypted, plain } = await bothForms()
    const repository = await pullRequest(encrypted, plain)
    const plan = await repository.plan()
    expect([plan.errors, changeTo(plan, 'ConfigMap/shop/moved').fields.length]).toEqual([[], 2])
    expect(plan.warnings.map(({ code }) => code)).toEqual(FILES.map(() => 'secret-unencrypted'))
    const { stdout } = await repository.cli('build')
    expect(stdout).toContain('image: shown:1')
    expect(tracesIn(JSON.stringify(plan) + stdout)).toEqual([])
  })

  it('stays hidden in build as bytes, in another directory, in a patch of any kind, and among ciphertext', async () => {
    const building = (env) => ({
      'apps/kustomization.yaml': yaml({
        namespace: 'shop',
        resources: ['web.yaml', 'page.yaml'],
        patches: [{ path: 'patch.yaml', target: { kind: 'Deployment' } }],
        configMapGenerator: [{ name: 'made', files: ['a.bin'], envs: [env] }],
      }),
    })
    const patch = web('any', { name: 'A', value: IN_PATCH }).replace('Deployment', 'Any')
    const page = await encrypt(
      'page.yaml',
      yaml(configMap('shop/page', { a: 'b' })),
      '--encrypted-regex=^data$',
    )
    const encrypted = {
      'apps/page.yaml': page.text,
      'apps/patch.yaml': (await encrypt('patch.yaml', patch, '--encrypted-regex=^value$')).text,
      'apps/a.bin': (await encrypt('a.bin', IN_BYTES)).text,
      'apps/a.env': (await encrypt('a.env', `PASS=${MOVED}\n`)).text,
    }
    const repository = await pullRequest(
      { ...fleet(DECRYPTS), ...building('a.env'), 'apps/web.yaml': web('web'), ...encrypted },
      {
        ...building('env/a.env'),
        'apps/page.yaml': page.text.replace(/^( +)a: /m, `$1typed: ${ADDED}\n$&`),
        'apps/patch.yaml': patch,
        'apps/a.bin': Buffer.from(`${IN_BYTES}\xff`, 'latin1'),
        'apps/a.env': null,
        'apps/env/a.env': `PASS=${MOVED}\n`,
      },
    )
    const { stdout } = await repository.cli('build')
    for (const key of ['a.bin', 'PASS', 'value', 'typed']) expect(stdout).toContain(`${key}: "***"`)
    expect(tracesIn(stdout)).toEqual([])
  })

  it('stays hidden when it is encrypted at last', async () => {
    const { encrypted, plain } = await bothForms()
    const plan = await (await pullRequest(plain, encrypted)).plan()
    expect([changeTo(plan, 'Deployment/shop/list').action, plan.warnings]).toEqual(['drifted', []])
    expect(tracesIn(JSON.stringify(plan))).toEqual([])
  })

  it("stays out of kustomize's error", async () => {
    const { encrypted, plain } = await bothForms()
    const aimless = {
      'apps/patch.yaml': `${plain['apps/patch.yaml']}---\n${plain['apps/patch.yaml']}`,
    }
    const targeted = plain['apps/kustomization.yaml'].replace(
      '- path: patch.yaml',
      '- { path: patch.yaml, target: { name: a } }',
    )
    const plan = await (
      await pullRequest(encrypted, { ...plain, ...aimless, 'apps/kustomization.yaml': targeted })
    ).plan()
    expect(plan.errors).toMatchObject([{ code: 'build-failed' }])
    expect(tracesIn(JSON.stringify(plan))).toEqual([])
  })
})
