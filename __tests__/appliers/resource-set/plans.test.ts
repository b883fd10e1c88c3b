import { expect, it } from 'vitest'
import { changeTo, expectNoTrace, expectPlan, fieldsOf } from '../../support/assertions.ts'
import {
  bootstrap,
  configMap,
  deployment,
  fleet,
  kustomization,
  namespace,
  object,
  secret,
  variablesFrom,
  yaml,
} from '../../support/manifests.ts'
import { planOf, pullRequest } from '../../support/repository.ts'
import {
  marked,
  page,
  planBetween,
  resourceSet,
  SET,
  staticProvider,
} from '../../support/resource-sets.ts'
import { suite } from '../../support/suite.ts'

const PROGRAMS = ['kustomize', 'helm']
const FILE = 'clusters/prod/set.yaml'
const lineOf = (text, part) => text.split('\n').findIndex((line) => line.includes(part)) + 1
const planOfFile = (base, head) => planOf({ ...bootstrap(), [FILE]: base }, { [FILE]: head })

suite('a ResourceSet', PROGRAMS, () => {
  it('takes the objects of a renamed input along, with what its Kustomization applies, also without --helm', async () => {
    const tenant = (name) =>
      yaml(
        resourceSet({
          inputs: [{ name: 'stays' }, { size: 1, name }],
          resources: [
            namespace('<< inputs.name >>'),
            kustomization('<< inputs.name >>', {
              path: './apps',
              targetNamespace: '<< inputs.name >>',
            }),
          ],
        }),
      )
    const repository = await pullRequest(
      { ...bootstrap(), [FILE]: tenant('old'), 'apps/page.yaml': yaml(configMap('page')) },
      { [FILE]: tenant('new') },
    )
    const plan = await repository.plan('--no-helm')
    const ids = (name) => [
      `Namespace/${name}`,
      `Kustomization/flux-system/${name}`,
      `ConfigMap/${name}/page`,
    ]
    expect(plan.changes.map(({ action, id }) => `${action} ${id}`).sort()).toEqual(
      [
        SET,
        ...ids('old').map((id) => `deleted ${id}`),
        ...ids('new').map((id) => `created ${id}`),
      ].sort(),
    )
    expect(changeTo(plan, 'ConfigMap/new/page').appliedBy).toEqual([
      'Kustomization/flux-system/flux-system',
      'ResourceSet/flux-system/set',
      'Kustomization/flux-system/new',
    ])
    const line = lineOf(tenant('new'), 'name: new')
    expect(changeTo(plan, 'Namespace/new').source).toEqual({ file: FILE, line })
    expect(changeTo(plan, 'Namespace/old')).toMatchObject({
      risks: ['data-loss'],
      source: { file: FILE, line, side: 'base' },
    })
    expect((await repository.cli('list')).stdout).toContain('flux-system/new')
    expect((await repository.cli('build')).stdout).toContain(
      'resourceset.fluxcd.controlplane.io/name: set',
    )
  })

  it('keeps the first of equal names, prunes what is disabled, and labels the rest', async () => {
    const set = (inputs, labels) =>
      resourceSet({
        inputs,
        commonMetadata: { labels },
        resources: [
          configMap('default/shared', { from: '<< inputs.name >>' }),
          page(undefined, marked({ reconcile: '<< get inputs "state" | default "enabled" >>' })),
        ],
        resourcesTemplate: `${yaml(configMap('default/shared', { from: 'text' }))}---\nkind: Nameless\n`,
      })
    const plan = await planBetween(
      [set([{ name: 'a' }, { name: 'b' }])],
      [set([{ name: 'b', state: 'disabled' }, { name: 'a' }], { team: 'x' })],
    )
    expectPlan(
      plan,
      SET,
      'drifted ConfigMap/default/shared',
      'drifted ConfigMap/default/a',
      'deleted ConfigMap/default/b',
    )
    expect(fieldsOf(plan, 'ConfigMap/default/shared')).toEqual({
      'data.from': ['a', 'b'],
      'metadata.labels.team': [undefined, 'x'],
    })
  })

  it('warns of each new Namespace that comes in a later step than what it holds', async () => {
    const steps = [
      { name: 'first', resources: [configMap('<< inputs.name >>/page')] },
      { name: 'second', resources: [object('v1', 'Namespace', '<< inputs.name >>')] },
    ]
    const set = (...names) => resourceSet({ inputs: names.map((name) => ({ name })), steps })
    const { warnings } = await planBetween([set('old')], [set('old', 'new')])
    expect(warnings).toMatchObject([
      { code: 'deadlock', message: expect.stringContaining('ConfigMap/new/page') },
    ])
  })

  it.each([
    [undefined, true],
    ['status.observedGeneration >= 0', undefined],
  ])(
    'behind a Kustomization that fails, with the readyExpr %s, is blocked: %s',
    async (readyExpr, blocked) => {
      const { apiVersion, kind, metadata } = kustomization('absent')
      const dependsOn = [{ apiVersion, kind, ...metadata, ready: true, readyExpr }]
      const set = (name) => resourceSet({ dependsOn, inputs: [{ name }], resources: [page()] })
      const plan = await planBetween([set('old')], [set('new'), kustomization('absent')])
      expect(changeTo(plan, 'ConfigMap/default/new').blocked).toBe(blocked)
    },
  )

  it('changes nothing while it is suspended', async () => {
    const set = (name) =>
      resourceSet({ inputs: [{ name }], resources: [page()] }, marked({ reconcile: 'Disabled' }))
    const plan = await planBetween([set('a')], [set('b')])
    expect(plan.changes.map(({ id }) => id)).toEqual(['ResourceSet/flux-system/set'])
  })

  it('is expanded when another ResourceSet yields it, and its provider', async () => {
    const outer = (name) =>
      resourceSet({
        inputs: [{ name }],
        resources: [
          staticProvider('made', { name: '<< inputs.name >>' }),
          resourceSet(
            {
              inputsFrom: [{ name: 'made' }],
              resources: [configMap('default/<< "<<" >> inputs.name >>')],
            },
            {},
            'flux-system/inner',
          ),
        ],
      })
    expectPlan(
      await planBetween([outer('a')], [outer('b')]),
      SET,
      'drifted ResourceSetInputProvider/flux-system/made',
      'deleted ConfigMap/default/a',
      'created ConfigMap/default/b',
    )
  })

  const steps = (...groups) => ({
    steps: groups.map((group, index) => ({ name: `step-${index}`, ...group })),
  })
  it.each([
    [
      'a missing key',
      { resources: [page({ z: 'z', a: 'one\n\n<< inputs.absent >>\n' })] },
      'inputs.absent',
      'with spec.inputs[0] fails: there is no key "absent"',
    ],
    [
      'a shell here-document',
      { resourcesTemplate: `${yaml(page())}\n# cat <<EOF\n` },
      '<<EOF',
      'is no valid template',
    ],
    [
      'broken YAML',
      { resourcesTemplate: `${yaml(page())}a: b: c\n` },
      'a: b: c',
      'renders invalid YAML',
    ],
    [
      'one object in two steps',
      steps({ resources: [page()] }, { resourcesTemplate: `# twice\n${yaml(page())}` }),
      '# twice',
      'Two steps yield ConfigMap/default/a',
    ],
    [
      'a misspelled field',
      { resorces: [page()] },
      'name: a',
      'neither resources nor resourcesTemplate',
    ],
  ])('prunes nothing after %s, and names the line', async (_, spec, written, message) => {
    const text = (more) => yaml(resourceSet({ inputs: [{ name: 'a' }], ...more }))
    const plan = await planOfFile(text({ resources: [page(), namespace('gone')] }), text(spec))
    expectPlan(plan, SET, 'errors: resource-set-failed')
    expect(plan.errors[0].message).toContain(message)
    expect(plan.errors[0].source).toEqual({ file: FILE, line: lineOf(text(spec), written) })
  })
})

suite('data that a ResourceSet takes from other objects', PROGRAMS, () => {
  const copy = (make, source) =>
    make('default/copy', { own: 'dropped' }, marked({ copyFrom: source }))

  it("reaches the copy and the pods' checksum, from a Kustomization that nothing else needs", async () => {
    const app = deployment('default/web')
    Object.assign(
      app.spec.template.metadata,
      marked({ checksumFrom: 'ConfigMap/default/copy' }).metadata,
    )
    const set = resourceSet({
      inputs: [{ from: 'site' }],
      resources: [copy(configMap, 'default/<< inputs.from >>'), app],
    })
    const site = (host) => ({ 'apps/site.yaml': yaml(configMap('default/site', { host })) })
    const plan = await planOf({ ...fleet({}, set), ...site('old') }, site('new'))
    expectPlan(
      plan,
      ...['ConfigMap/default/site', 'ConfigMap/default/copy', 'Deployment/default/web'].map(
        (id) => `drifted ${id}`,
      ),
    )
    expect(changeTo(plan, 'ConfigMap/default/copy').fields).toMatchObject([
      { path: 'data.host', before: 'old', after: 'new', source: { file: 'apps/site.yaml' } },
    ])
    // printf 'ConfigMap/default/copy\0host\0new\0' | sha256sum
    expect(changeTo(plan, 'Deployment/default/web').fields[0].after).toBe(
      'sha256:ed0241c20e294069b1e4c8976c4ca09ff8d53a8c48ad1a24a6061b63d1fbce08',
    )
  })

  it('is no error if Git never had it, and one if the change removes it', async () => {
    const set = resourceSet({ resources: [copy(secret, 'default/pull')] })
    expectPlan(
      await planBetween([], [set]),
      'created ResourceSet/flux-system/set',
      'created Secret/default/copy',
    )
    const plan = await planBetween([set, secret('default/pull', { a: 'b' })], [set])
    expectPlan(plan, 'deleted Secret/default/pull', 'errors: missing-reference')
  })

  it('is doubted if it is new, unknown, and either a ConfigMap or nearly the name of another', async () => {
    const resources = [copy(secret, 'default/pull-logn'), copy(configMap, 'default/elsewhere')]
    resources.push(
      configMap('default/also', undefined, marked({ copyFrom: 'flux-system/outside' })),
    )
    const others = [
      secret('default/pull-login', { a: 'b' }),
      resourceSet(
        {
          resources: [
            configMap('default/other', undefined, marked({ copyFrom: 'flux-system/outside' })),
          ],
        },
        {},
        'flux-system/other',
      ),
    ]
    const plan = await planBetween(others, [...others, resourceSet({ resources })])
    expect(plan.warnings).toMatchObject([
      { code: 'unknown-reference', message: expect.stringContaining('pull-login?') },
    ])
    expect(plan.unchecked).toMatchObject([
      { code: 'unknown-value', message: expect.stringContaining('elsewhere') },
    ])
  })

  it("changes with a kubeconfig's server but not with its token, and shows neither", async () => {
    const set = resourceSet({
      resources: [
        configMap('default/far', {}, marked({ convertKubeConfigFrom: 'default/access:config' })),
      ],
    })
    const access = (server, token) =>
      secret('default/access', {
        config: yaml({
          clusters: [{ cluster: { server, 'certificate-authority-data': 'Y2E=' } }],
          token,
        }),
      })
    const base = [set, access('https://harbour-one.example', 'a')]
    expectPlan(
      await planBetween(base, [set, access('https://harbour-one.example', 'b')]),
      'drifted Secret/default/access',
    )
    const plan = await planBetween(base, [set, access('https://harbour-two.example', 'a')])
    expect(Object.keys(fieldsOf(plan, 'ConfigMap/default/far'))).toEqual(['data.address'])
    expectNoTrace(JSON.stringify(plan), ['harbour-one', 'harbour-two'])
  })
})

suite('hidden values in a ResourceSet', PROGRAMS, () => {
  const withVariable = (value) =>
    fleet(variablesFrom('Secret', 'vars'), secret('flux-system/vars', { WORD: value }))
  const rotate = (...resources) =>
    planOf(
      {
        ...withVariable('marlin-spike-71'),
        'apps/set.yaml': yaml(resourceSet({ inputs: [{ name: 'a', word: '${WORD}' }], resources })),
      },
      withVariable('bosun-whistle-3'),
    )

  it('stay hidden through any function, and still count as changes', async () => {
    const calls = [
      'quote',
      'upper',
      'b64enc',
      'trunc 9',
      'trunc 1',
      'sha256sum',
      'list | toJson | b32enc | lower',
    ]
    const data = Object.fromEntries(
      calls.map((call, index) => [`k${index}`, `v << inputs.word | ${call} >>`]),
    )
    const plan = await rotate(page({ ...data, same: '<< if inputs.word >>set<< end >>' }))
    const { fields } = changeTo(plan, 'ConfigMap/default/a')
    expect(fields.map(({ path, masked }) => [path, masked])).toEqual(
      Object.keys(data).map((key) => [`data.${key}`, true]),
    )
    expect(plan.unchecked).toEqual([])
    expectNoTrace(JSON.stringify(plan), ['marlin-spike-71', 'bosun-whistle-3'])
  })

  it.each([
    '<< if eq (trunc 3 inputs.word) "mar" >>a<< end >>b',
    '<< if ne inputs.word "bosun" >><< fail inputs.word >><< end >>',
    '<< until (int inputs.word) >>',
  ])('leave %s unchecked, and are not guessed', async (key) => {
    const plan = await rotate(page({ key }))
    expectPlan(plan, SET, 'drifted Secret/flux-system/vars', 'unchecked: unknown-value')
    expectNoTrace(JSON.stringify(plan), ['marlin-spike-71', 'bosun-whistle-3'])
  })

  it('do not excuse a missing key', async () => {
    const files = (key) => ({
      'apps/set.yaml': yaml(
        resourceSet({ inputs: [{ name: 'a', word: '${WORD}' }], resources: [page({ key })] }),
      ),
    })
    const plan = await planOf(
      { ...withVariable('marlin'), ...files('<< inputs.word >>') },
      files('<< inputs.wrod >>'),
    )
    expectPlan(plan, SET, 'errors: resource-set-failed')
  })

  it('leave a plain input visible, also where a Secret takes it', async () => {
    const set = (user) =>
      resourceSet({
        inputs: [{ user }],
        resources: [
          secret('default/login', { url: '<< printf "%s:capstan-bar-58" (get inputs "user") >>' }),
        ],
      })
    const plan = await planBetween([set('first-mate')], [set('second-mate')])
    expectPlan(plan, SET, 'drifted Secret/default/login')
    expect(Object.values(fieldsOf(plan, 'ResourceSet/flux-system/set'))).toEqual([
      ['first-mate', 'second-mate'],
    ])
    expectNoTrace(JSON.stringify(plan), ['capstan-bar-58'])
  })

  it('are not quoted from a Secret that breaks the template', async () => {
    const plan = await planBetween(
      [],
      [resourceSet({ resources: [secret('default/login', { word: 'a<<capstanbar58>>' })] })],
    )
    expect(plan.errors.map(({ code }) => code)).toEqual(['resource-set-failed'])
    expectNoTrace(JSON.stringify(plan.errors), ['capstanbar58'])
  })
})
