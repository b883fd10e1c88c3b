import fc from 'fast-check'
import { beforeAll, describe, expect, it } from 'vitest'
import { emptyDraft } from '../../src/plan/draft.ts'
import { seal } from '../../src/secrets/conceal.ts'
import { Masker } from '../../src/secrets/masker.ts'
import { redactFragments } from '../../src/secrets/redact.ts'
import { Vault } from '../../src/secrets/vault.ts'
import { diffBuilds } from '../../src/targets/git.ts'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { expectNoTrace } from '../support/assertions.ts'
import { annotated, chart, HERE, page, template } from '../support/charts.ts'
import {
  allOutput,
  secretValue as anySecret,
  sampling,
  tracesOf,
} from '../support/hiding-places.ts'
import { liveFleet } from '../support/live-fleet.ts'
import {
  bootstrap,
  configMap,
  DECRYPTS,
  declare,
  deployment,
  fleet,
  helmRelease,
  kustomization,
  object,
  secret,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { newDirectory, output, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { secretBuild } from '../support/secret-builds.ts'
import { encrypt, encryptData, SOPS_TOOLS } from '../support/sops.ts'
import { suite } from '../support/suite.ts'

const secretValue = fc
  .string({
    unit: fc.constantFrom(...'bcdfghjklmnpqrstvwxzBCDFGHJKLMNPQ23456789'),
    minLength: 20,
    maxLength: 28,
  })
  .map((text) => `q${text}`)
const samples = (seed, runs, count) =>
  fc
    .sample(fc.noBias(fc.uniqueArray(secretValue, { minLength: count, maxLength: count })), {
      seed,
      numRuns: runs,
    })
    .map((values) => [values])
const base64 = (text) => Buffer.from(text).toString('base64')

describe('the masker', () => {
  const shapes = [
    (value) => ({ stringData: { key: value } }),
    (value) => ({ data: { key: base64(value) } }),
    (value) => ({ data: { key: value.concat('!') } }),
    (value) => ({ stringData: { key: { nested: [value] } } }),
    (value) => ({ stringData: [value] }),
    (value) => ({ stringdata: { key: value } }),
    (value) => ({
      metadata: { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': value } },
    }),
    (value) => ({ stringData: { key: value }, metadata: { annotations: { copy: `is ${value}` } } }),
  ]

  it('lets no value of a Secret through, whatever its shape', () => {
    const side = fc.tuple(fc.constantFrom(...shapes), fc.noBias(secretValue))
    const check = (...sides) => {
      const vault = new Vault()
      const [before, after] = sides.map(([shape, value]) =>
        seal(object('v1', 'Secret', 'a/b', shape(value)), vault, 'anywhere'),
      )
      const change = {
        fields: diffBuilds(before.object, after.object),
        manifest: after.object,
        nearbySecrets: () => vault.plaintexts(),
      }
      const masked = new Masker(vault).mask({
        ...emptyDraft(),
        changes: [change],
        findings: after.refusal ? [after.refusal] : [],
      })
      expectNoTrace(
        JSON.stringify(masked),
        sides.map(([, value]) => value),
      )
    }
    fc.assert(fc.property(side, side, check), { seed: 5, numRuns: 300 })
  })

  it("removes any piece of a secret from another program's message", () => {
    const check = (value, start, length) =>
      expectNoTrace(
        redactFragments(
          `cannot use "${value.slice(start, start + length)}..." or ${base64(value)}`,
          [value],
        ),
        [value],
      )
    fc.assert(
      fc.property(fc.noBias(secretValue), fc.nat(10), fc.integer({ min: 8, max: 20 }), check),
      {
        seed: 5,
        numRuns: 300,
      },
    )
  })
})

suite('secrets in Git', ['kustomize', ...SERVER_TOOLS], () => {
  it('reach no output, wherever they are written, copied or moved, and whether or not the build works', async () => {
    const places = fc.sample(fc.tuple(secretBuild, anySecret, anySecret), sampling(4, 30))
    const filesAt = (side) => {
      const builds = places.map(([place, ...values], index) =>
        place.make(`app${index}`, values[side]),
      )
      const owners = builds.map(({ spec }, index) => kustomization(`app${index}`, spec))
      return Object.assign(
        { ...bootstrap(), ...declare(...owners) },
        ...builds.map(({ files }) => files),
      )
    }
    const repository = await pullRequest(filesAt(0), filesAt(1))
    const plan = await repository.plan('--all', '--offline')
    const text = await allOutput(repository, plan, ['build', '--offline'])
    const leaks = places.filter(([, ...values]) =>
      values.some((value) => tracesOf(value, text).length > 0),
    )
    expect(
      leaks.map(([{ name }, ...values]) => [
        name,
        values.flatMap((value) => tracesOf(value, text)[0] ?? []),
      ]),
    ).toEqual([])
    expect(plan.changes.filter(({ id }) => id.startsWith('Pod/')).length).toBeGreaterThan(1)
    expect(plan.errors.length).toBeGreaterThan(5)
  })

  it.each(samples(1, 3, 12))('reach no output from a build that works (%#)', async (values) => {
    const files = ([plain, literal, env, file, variable, copied]) => ({
      'apps/kustomization.yaml': yaml({
        resources: ['all.yaml'],
        secretGenerator: [
          { name: 'made', literals: [`a=${literal}`], envs: ['a.env'], files: ['a.txt'] },
        ],
        replacements: [
          {
            source: {
              kind: 'Secret',
              name: 'local',
              fieldPath: 'stringData.url',
              options: { delimiter: '@' },
            },
            targets: [
              {
                select: { kind: 'Deployment' },
                fieldPaths: ['spec.template.spec.containers.[name=main].args.0'],
              },
            ],
          },
        ],
      }),
      'apps/a.env': `b=${env}\n`,
      'apps/a.txt': file,
      'apps/all.yaml': yaml(
        object('v1', 'Secret', 'shop/pull', {
          type: 'kubernetes.io/dockerconfigjson',
          data: { '.dockerconfigjson': base64(`{"auth":"${plain}"}`) },
        }),
        secret('flux-system/vars', { V: variable }),
        secret(
          'shop/local',
          { url: `${copied}@host` },
          { metadata: { annotations: { 'config.kubernetes.io/local-config': 'true' } } },
        ),
        deployment('shop/web', {
          args: ['copy', '${V^^}', '${V:3:12}'],
          env: [{ name: '${V}', value: 'x' }],
        }),
        configMap('shop/named-${V,,}', { '${V}': 'key' }),
      ),
    })
    const repository = await pullRequest(
      { ...fleet(variablesFrom('Secret', 'vars')), ...files(values.slice(0, 6)) },
      files(values.slice(6)),
    )
    const text = await allOutput(repository, await repository.plan(), ['build'], ['list'])
    expect(text).toContain('Deployment/shop/web drifted')
    expectNoTrace(text, [...values, ...values.map((value) => value.toLowerCase())])
  })

  it.each(samples(4, 2, 6))(
    'reach no output from the further lines of a value in an env file (%#)',
    async (values) => {
      const files = ([first, middle, last]) => ({
        'apps/kustomization.yaml': yaml({
          secretGenerator: [{ name: 'made', namespace: 'default', envs: ['a.env'] }],
        }),
        'apps/a.env': `# comment\nEMPTY=\nKEY=${first}\r\n  ${middle}+/\r\n${last.slice(0, 19)}=\n`,
      })
      const repository = await pullRequest(
        { ...fleet(), ...files(values.slice(0, 3)) },
        files(values.slice(3)),
      )
      const text = await allOutput(
        repository,
        await repository.plan(),
        ['build'],
        ['diff', '--target=sandbox'],
      )
      expect(text).toMatch(/EMPTY.*KEY/s)
      expectNoTrace(text, values)
    },
  )

  const [[[value]]] = samples(2, 1, 1)
  const generating = (entry) => ({
    'apps/kustomization.yaml': yaml({ secretGenerator: [{ name: 'made', ...entry }] }),
  })
  it.each([
    ['an alias', { 'apps/a.yaml': yaml(secret('shop/a', { key: 'X' })).replace('X', `*${value}`) }],
    [
      'a cut-off string',
      { 'apps/a.yaml': yaml(secret('shop/a', { key: 'X' })).replace('X', `"${value}`) },
    ],
    ['a bad literal', generating({ literals: [`a=${value}`, value] })],
    ['a repeated literal', generating({ literals: [`a=${value}`, `a=${value}`] })],
    [
      'a bad env file',
      {
        ...generating({ envs: ['a.env'] }),
        'apps/a.env': Buffer.concat([Buffer.from(`a=${value}`), Buffer.from([0xff])]),
      },
    ],
    [
      'a bad patch',
      {
        'apps/kustomization.yaml': yaml({
          resources: ['steady.yaml'],
          patches: [{ patch: `kind: Secret\nstringData: {a: ${value}` }],
        }),
      },
    ],
    [
      'a bad patch in the spec',
      fleet({
        patches: [
          {
            patch: `- op: add\n  path: /stringData/a\n  value: "${value}`,
            target: { kind: 'Secret' },
          },
        ],
      }),
    ],
    [
      'a password like a variable',
      { 'apps/a.yaml': yaml(secret('shop/a', { key: `a\${${value}}` })) },
    ],
  ])('reach no error about %s', async (_, head) => {
    const repository = await pullRequest(
      {
        ...fleet({ postBuild: { substitute: { A: 'a' } } }),
        'apps/steady.yaml': yaml(configMap('shop/steady')),
      },
      head,
    )
    const plan = await repository.plan()
    expect(plan.errors).toHaveLength(1)
    expectNoTrace(JSON.stringify(plan), [value])
  })
})

suite('secrets in a live cluster', [...SERVER_TOOLS, ...SOPS_TOOLS, 'helm'], () => {
  const server = new ApiServer()
  beforeAll(() => server.start())

  it.each(samples(3, 3, 8))(
    'reach no output, from the live side or from a server error (%#)',
    async (values) => {
      const [variable, encrypted, rotated, older, byHand, foreign, inOtherKind, listed] = values
      const job = (ns, image, value) =>
        object('batch/v1', 'Job', `${ns}/job`, {
          spec: {
            template: {
              spec: {
                restartPolicy: 'Never',
                containers: [{ name: 'a', image, env: [{ name: 'A', value }] }],
              },
            },
          },
        })
      const web = (ns, value, ...more) =>
        deployment(`${ns}/web`, { env: [{ name: 'URL', value }, ...more] })
      const sealed = async (ns, value) => [
        (await encryptData(yaml(secret(`${ns}/login`, { key: value })))).text,
        (
          await encrypt(
            'a.yaml',
            yaml(configMap(`${ns}/page`, { key: value })),
            '--encrypted-regex=^key$',
          )
        ).text,
      ]
      const { name, repository } = await liveFleet(server, {
        spec: (ns) => ({ ...DECRYPTS, ...variablesFrom('Secret', ns) }),
        base: async (ns) => [
          ...(await sealed(ns, encrypted)),
          job(ns, 'app:1', '${V}'),
          web(ns, 'db://${V}@a'),
          configMap(`${ns}/was`, { key: 'plain' }),
          configMap(`${ns}/n-\${V,,}`),
          deployment(`${ns}/bad`, { args: ['${V}'] }),
        ],
        live: (ns) => [
          secret(`${ns}/login`, { key: encrypted, old: listed }),
          configMap(`${ns}/page`, { key: inOtherKind }),
          job(ns, 'app:1', variable),
          web(ns, `db://${variable}@a`, { name: 'OLD', value: older }),
          configMap(`${ns}/was`, { key: older }),
          configMap(`${ns}/n-${variable.toLowerCase()}`),
          deployment(`${ns}/bad`, { args: [variable] }),
        ],
        head: async (ns) => [
          ...(await sealed(ns, rotated)),
          job(ns, 'app:2', '${V}'),
          web(ns, 'db://${V}@b', { name: 'PROBE', value: '${V:0:12}' }),
          configMap(`${ns}/was`, { key: 'plain' }),
          configMap(`${ns}/adopted`, { key: 'guess' }),
          deployment(`${ns}/bad`, { args: '${V}' }),
        ],
      })
      await server.apply(
        [
          secret(`flux-system/${name}`, { V: variable }),
          configMap(`${name}/adopted`, { key: foreign }),
        ],
        'someone',
      )
      await server.kubectl('apply', '--filename=-', [secret(`${name}/login`, { hand: byHand })])
      const text = await allOutput(
        repository,
        await repository.plan('--kubeconfig', server.kubeconfig()),
      )
      for (const shown of ['db://${V}@b', 'immutable', 'data.hand', 'adopted drifted'])
        expect(text).toContain(shown)
      expectNoTrace(text, [...values, variable.toLowerCase()])
    },
  )

  it("reach no output from Helm's record of a release, whatever an earlier revision installed", async () => {
    const templates =
      template('Secret', 'login', 'stringData: {key: {{ .Values.a | quote }} }') +
      page('{plain: {{ .Values.b | quote }}, encoded: {{ .Values.c | toString | b64enc }} }') +
      `{{ with .Values.d }}\n${page('{key: {{ quote . }} }', 'gone', annotated('note', '{{ sha256sum (toString .) }}'))}{{ end }}`
    const values = { a: 'a', b: 'b', c: 'c' }
    const declared = (spec) => (ns) => [
      helmRelease(`${ns}/app`, { chart: { spec: HERE }, values, ...spec }),
    ]
    const { name, repository } = await liveFleet(server, { base: declared({ suspend: true }) })
    await repository.git('checkout', '--quiet', 'main')
    await repository.commit(chart(templates))
    await repository.git('checkout', '--quiet', '-B', 'change')
    await repository.commit({ 'apps/all.yaml': yaml(...declared({})(name)) })
    const [a, b, c, d] = fc.sample(anySecret, { seed: 6, numRuns: 4 })
    const cwd = writeTree(newDirectory(), { ...chart(templates), values: yaml({ a, b, c, d }) })
    const flags = ['--values=values', `--namespace=${name}`, `--kubeconfig=${server.admin}`]
    await output('helm', ['install', 'app', 'chart', ...flags], { cwd })

    const plan = await repository.plan('--kubeconfig', server.kubeconfig())
    const changed = plan.changes
      .filter(({ release }) => release)
      .map(({ id }) => id.split('/').at(-1))
    expect(changed).toEqual(expect.arrayContaining(['page', 'gone']))
    const text = await allOutput(repository, plan)
    expect([a, b, c, d].flatMap((value) => tracesOf(value, text))).toEqual([])
  })

  it('stay hidden inside another object, which does not drift for being masked', async () => {
    const carrier = (name, pass) =>
      configMap(name, { 'a.yaml': yaml(secret('shop/login', { pass, pin: 73114925 })) })
    const { repository } = await liveFleet(server, {
      base: (ns) => [
        carrier(`${ns}/same`, 'jibavo'),
        carrier(`${ns}/rotated`, 'zumika'),
        configMap(`${ns}/edited`),
      ],
      live: (ns) => [
        carrier(`${ns}/same`, 'jibavo'),
        carrier(`${ns}/rotated`, 'zumika'),
        carrier(`${ns}/edited`, 'jagixo'),
      ],
      head: (ns) => [
        carrier(`${ns}/same`, 'jibavo'),
        carrier(`${ns}/rotated`, 'vowaju'),
        configMap(`${ns}/edited`),
      ],
    })
    const plan = await repository.plan('--kubeconfig', server.kubeconfig())
    expect(plan.changes.map(({ id }) => id.split('/').at(-1))).toEqual(['edited', 'rotated'])
    const traces = ['jibavo', 'zumika', 'jagixo', 'vowaju', 73114925].flatMap((each) =>
      tracesOf(each, JSON.stringify(plan)),
    )
    expect(traces).toEqual([])
  })
})
