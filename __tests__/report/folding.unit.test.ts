import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import type { Change, Plan, Untouched } from '../../src/plan/plan.ts'
import { linesOf } from '../../src/report/blocks.ts'
import { foldDiffs } from '../../src/report/fold-diffs.ts'
import { foldLosses } from '../../src/report/fold-losses.ts'
import { renderPlan } from '../../src/report/formats.ts'
import { groupChanges } from '../../src/report/groups.ts'
import { headline } from '../../src/report/headline.ts'
import { renderHtml } from '../../src/report/html/render.ts'
import { fitMarkdown, renderMarkdown } from '../../src/report/markdown/render.ts'
import { renderText } from '../../src/report/text.ts'
import { deleted, drifted, field, imageBump, planOf, problem, times } from '../support/plans.ts'
import { readEveryFormat } from '../support/reports.ts'

const everyFormat = (plan: Plan): string[] => [
  renderText(plan, false),
  renderMarkdown(plan),
  renderHtml(plan),
]
const count = (text: string, part: string): number => text.split(part).length - 1
const titles = (plan: Plan): string[] =>
  [...renderMarkdown(plan).matchAll(/<summary>[🟢🟡🔴] (.*)<\/summary>/gu)].map(([, title = '']) =>
    title.replace(/<.*?>/g, ''),
  )

describe('the headline', () => {
  it('is all that shows of a routine bump', () => {
    const values = drifted('HelmRelease/shop/web', [
      field('spec.values.image.tag', '2.4.1', '2.4.2'),
    ])
    const plan = planOf([values, imageBump('web', '2.4.1', '2.4.2', { release: 'shop/web' })])
    expect(headline(plan)).toBe('Routine · web 2.4.1 → 2.4.2 · 1 Deployment restarts')
    expect(renderMarkdown(plan)).toMatch(
      /^### 🟢 [^\n]*\n\n<details><summary>Details.*<\/details>\n$/s,
    )
    expect(renderText(plan, true)).toContain('\u001b[32mRoutine')
  })

  it('names major versions and downgrades', () => {
    const plan = planOf([imageBump('web', '1.9.0', '2.0.0'), imageBump('api', '1.5.0', '1.4.0')])
    expect(headline(plan)).toMatch(
      /^Needs review · major version web 1.9.0 → 2.0.0 · downgrade api 1.5.0 → 1.4.0 · 0/,
    )
    const several = planOf([imageBump('web', '1.9.0', '2.0.0'), imageBump('api', '0.4.0', '0.5.0')])
    expect(headline(several)).toMatch(/^Needs review · 2 major versions · 0/)
    for (const text of everyFormat(plan))
      expect(text).toMatch(/2\.0\.0.*major version.*\n?.*1\.4\.0.*downgrade/)
  })

  it.each([
    ['KubernetesUpgrade/k', 'tuppr.example/v1', 'spec.kubernetes.version', 'Kubernetes'],
    ['TalosUpgrade/t', 'tuppr.example/v1', 'spec.talos.version', 'Talos'],
    ['Plan/system/talos', 'upgrade.cattle.io/v1', 'spec.version', 'Talos'],
    ['KubeadmControlPlane/a/b', 'controlplane.cluster.x-k8s.io/v1', 'spec.version', 'Kubernetes'],
    ['Elasticsearch/a/logs', 'search.k8s.elastic.co/v1', 'spec.version', 'Elasticsearch logs'],
  ])('names the upgrade in %s, which is not routine', (id, apiVersion, path, name) => {
    const plan = planOf([drifted(id, [field(path, 'v1.9.4', 'v1.9.5')], { apiVersion })])
    expect(headline(plan)).toContain(`Needs review · upgrades ${name} v1.9.4 → v1.9.5 · 0 created`)
  })

  it('tells of data loss beside an error', () => {
    const claim = deleted('PersistentVolumeClaim/shop/data', { risks: ['data-loss'] })
    const plan = planOf([claim], { errors: [problem('build-failed', 'Bad.')] })
    expect(headline(plan)).toBe('1 error · data loss · 0 created, 0 drifted, 1 deleted')
  })

  it('is followed by the field that keeps a bump from being routine', () => {
    const edit = drifted('ConfigMap/shop/settings', [field('data.mode', 'slow', 'quick')])
    for (const text of readEveryFormat(planOf([imageBump('web', '1.0.0', '1.0.1'), edit])))
      expect(text).toContain('Not routine because of data.mode in ConfigMap/shop/settings: no')
  })

  it('does not say "No changes" while the fate of a file is unknown', () => {
    for (const text of everyFormat(
      planOf([], { files: [{ path: 'apps/new.yaml', fate: 'unknown' }] }),
    )) {
      expect(text).toContain('apps/new.yaml')
      expect(text).not.toMatch(/no changes/i)
    }
    expect(headline(planOf([], { files: [{ path: 'a.yaml', fate: 'no-effect' }] }))).toBe(
      'No changes',
    )
  })
})

describe('diffs', () => {
  const retries = (index: number, after = 3): Change =>
    drifted(`HelmRelease/shop/app${index}`, [field('spec.retries', 2, after)], {
      kustomization: `shop/app${index}`,
    })

  it('are shown once for the same field in many objects, with the outlier on top', () => {
    const plan = planOf([...times(60, (index) => retries(index)), retries(60, 9)])
    expect(titles(plan)).toEqual([
      'HelmRelease/shop/app60 drifted · ⚠️ differs from 60 others',
      '60 HelmReleases drifted',
    ])
    // The page also has a view of each object, which shows only when a link leads there.
    for (const text of everyFormat(plan))
      expect(count(text.replace(/<article.*<\/article>/s, ''), '+ 3')).toBe(1)
  })

  it('keep what only one object has, with its risk', () => {
    const label = field('metadata.labels.team', 'a', 'b')
    const wider = drifted('Role/shop/x', [label, field('rules[0].verbs', ['get'], ['*'])], {
      risks: ['wider-rbac'],
    })
    const plan = planOf([
      wider,
      drifted('Service/shop/x', [label]),
      drifted('Service/shop/y', [label]),
      retries(1),
    ])
    expect(titles(plan).slice(0, 2)).toEqual([
      'Role/shop/x drifted · rules&#91;0&#93;.verbs · wider RBAC',
      '3 objects drifted · metadata.labels.team: a → b',
    ])
  })

  it('tell in their titles what is added or removed, or where several fields lie', () => {
    const under = (key: string, before?: string, after?: string) =>
      field(`spec.values.ingress${key}`, before, after)
    const changes = [
      drifted('HelmRelease/shop/a', [under('.host', undefined, 'x')]),
      drifted('HelmRelease/shop/b', [under('.class', 'x')]),
      drifted('HelmRelease/shop/c', [under('["a.b/c"]', 'x', 'y'), under('["a.b/d"]', 'x', 'y')]),
      drifted('HelmRelease/shop/d', [
        field('spec.patch', 'a: b\nretries: 2\n', 'a: b\nretries: 3\n'),
      ]),
    ]
    expect(titles(planOf(changes)).map((title) => title.split(' · ')[1])).toEqual([
      'spec.values.ingress.host added',
      'spec.values.ingress.class removed',
      '2 fields in spec.values.ingress',
      'spec.patch: retries: 2 → 3',
    ])
  })

  it('name a cluster that all share once, and collapse a long tail but for its risks', () => {
    const edit = (index: number, risks: string[] = []): Change =>
      drifted(`ConfigMap/shop/c${index}`, [field(`data.k${index}`, 1, 2)], {
        cluster: 'test',
        risks,
      })
    const text = renderMarkdown(
      planOf([...times(30, (index) => edit(index)), edit(99, ['scale-to-zero'])]),
    )
    const [loose = '', tail = ''] = text.split('<summary>21 more diffs')
    expect([count(loose, '<summary>'), count(loose, 'test'), count(tail, '<summary>')]).toEqual([
      10, 1, 21,
    ])
    expect(loose).toMatch(/#### Diffs in `test`.*c99/s)
  })

  it("fold across containers' names and the objects' own", () => {
    const changes = times(5, (index) =>
      drifted(`Deployment/shop/app${index}`, [
        field(`spec.containers[name=c${index}].host`, 'old', `app${index}.new`),
      ]),
    )
    expect(renderText(planOf(changes), false)).toMatch(
      /5 Deployments.*containers\[\*\]\.host.*\+ ‹name›\.new/s,
    )
  })

  it('lose no field, and give none to an object that lacks it', () => {
    const values = fc.dictionary(fc.constantFrom('a', 'b', 'c'), fc.nat(2), { minKeys: 1 })
    const check = (objects: Record<string, number>[]): void => {
      const changes = objects.map((object, index) =>
        drifted(
          `ConfigMap/n/o${index >> 1}`,
          Object.entries(object).map(([key, value]) => field(key, undefined, value)),
          { cluster: `c${index % 2}` },
        ),
      )
      const diffs = foldDiffs(groupChanges(changes))
      for (const change of changes) {
        const own = diffs.filter(({ members }) =>
          members.some((group) => group.changes.includes(change)),
        )
        const told = own.flatMap(({ blocks }) =>
          blocks.map((block) =>
            linesOf([block])
              .map(({ text }) => text)
              .join('='),
          ),
        )
        expect(told.sort()).toEqual(
          change.fields.map(({ path, after }) => `${path}=${after}`).sort(),
        )
      }
    }
    fc.assert(fc.property(fc.array(values, { maxLength: 16, size: 'max' }), check), {
      seed: 1,
      numRuns: 200,
    })
  })

  it('say "secret changed" only if one did', () => {
    const cut = { ...field('data.url', 'https://***/a', 'https://***/b'), masked: true }
    const withField = (sameSecret: boolean): string[] =>
      everyFormat(planOf([drifted('Secret/a/b', [{ ...cut, sameSecret }])]))
    for (const text of withField(false)) expect(text).toContain('secret changed')
    for (const text of withField(true))
      expect(text).toMatch(/^(?!.*secret changed).*\+ https:..\*\*\*.b/s)
  })
})

describe('versions', () => {
  it('take one row for a chart in many releases, and no column for one cluster', () => {
    const changes = times(20, (index) =>
      drifted(
        `HelmRelease/shop/app${index}`,
        [field('spec.chart.spec.version', '3.7.3', '4.0.0')],
        {
          chart: 'common',
        },
      ),
    )
    expect(renderMarkdown(planOf(changes)).match(/^\|.*/gm)).toEqual([
      '| Image or chart | From | To |',
      '| --- | --- | --- |',
      '| `common` (20 releases) | `3.7.3` | `4.0.0` ⚠️ **major version** |',
    ])
  })
})

describe('a table of versions', () => {
  it('says in its title what is the same in every row', () => {
    const plan = planOf([
      imageBump('web', '1.0.0', '1.1.0'),
      imageBump('web', '1.0.0', '2.0.0', { cluster: 'test' }),
    ])
    expect(renderMarkdown(plan)).toContain(
      '#### Versions of `r.example:5000/web` from `1.0.0`\n\n| To | Cluster |',
    )
  })
})

describe('diffs that only set versions', () => {
  it('collapse into one line under their table, where there are several', () => {
    const bumps = times(3, (index) => imageBump(`app${index}`, '1.0.0', `1.${index + 1}.0`))
    const edit = drifted('ConfigMap/shop/settings', [
      field('data.text', 'a: 1\nb: 2\n', 'a: 1\nb: 3\n'),
    ])
    expect(renderMarkdown(planOf([...bumps, edit]))).toMatch(
      /settings.*<summary>3 diffs that only set these versions · 3 Deployments restart<\/summary>.*app0.*app2/s,
    )
  })
})

describe('losses', () => {
  const app = (cluster: string, name: string): Change[] => {
    const inside = { cluster, kustomization: `shop/${name}` }
    return [
      deleted(`Deployment/shop/${name}`, { ...inside, release: `shop/${name}` }),
      deleted(`HelmRelease/shop/${name}`, { ...inside, risks: ['data-loss'] }),
      deleted(`PersistentVolumeClaim/shop/${name}`, { ...inside, risks: ['data-loss'] }),
      deleted(`Kustomization/shop/${name}`, { cluster }),
    ]
  }

  it('are one item for a removed app in all its clusters, volumes first', () => {
    const changes = [...app('prod', 'wiki'), ...app('test', 'wiki'), ...app('prod', 'chat')]
    expect(foldLosses(changes).map(({ root, changes }) => [root?.id, changes.length])).toEqual([
      ['Kustomization/shop/wiki', 8],
      ['Kustomization/shop/chat', 4],
    ])
    for (const text of everyFormat(planOf(app('prod', 'wiki'))))
      expect(text.replace(/<nav.*<\/nav>/s, '')).toMatch(
        /Kustomization\/shop\/wiki.*Claim\/.*HelmRelease\/.*Deployment\//s,
      )
  })

  it('are one item for a removed directory, which it names', () => {
    const changes = ['Service', 'Deployment'].map((kind) =>
      deleted(`${kind}/shop/wiki`, {
        source: { file: `apps/wiki/${kind}.yaml`, line: 1, side: 'base' },
      }),
    )
    expect(foldLosses(changes).map(({ causes }) => causes)).toEqual([
      [{ lines: [{ file: 'apps/wiki/', side: 'base' }], clusters: ['prod'] }],
    ])
  })

  it("name each cluster's own line", () => {
    const changes = ['prod', 'test'].map((cluster) =>
      deleted('PersistentVolumeClaim/shop/data', {
        cluster,
        removedAt: { file: `${cluster}.yaml`, line: 4, side: 'base' },
      }),
    )
    for (const text of readEveryFormat(planOf(changes)))
      expect(text).toContain('prod.yaml:4 in prod; test.yaml:4 in test')
  })

  it('go with their Namespace, even if its Kustomization lives in it', () => {
    const changes = [
      ...app('prod', 'wiki'),
      deleted('Namespace/shop', { kustomization: 'shop/wiki' }),
      deleted('Secret/shop/x'),
    ]
    expect(foldLosses(changes)).toMatchObject([
      { root: { id: 'Kustomization/shop/wiki' }, others: { length: 5 } },
    ])
  })

  it('explain a race, and never pass it off as certain', () => {
    const moved = drifted('PersistentVolumeClaim/shop/data', [], {
      risks: ['data-loss', 'recreate'],
      race: true,
    })
    expect(renderMarkdown(planOf([moved]))).toContain('may be deleted and then made again')
    for (const text of everyFormat(planOf([moved])))
      expect(text).toMatch(/made again.*only in some orders.*no fixed order/s)
  })

  it('are not told again by the diff of what is recreated', () => {
    const job = drifted('Job/shop/migrate', [field('spec.x', 1, 2)], {
      risks: ['recreate', 'wider-rbac'],
    })
    expect(titles(planOf([job]))).toEqual(['Job/shop/migrate drifted · wider RBAC'])
    for (const text of everyFormat(planOf([job]))) expect(text).toMatch(/made again/)
  })

  it('are counted where there is no room to name them, and then do not pass for shown', () => {
    const claims = times(3000, (index) =>
      deleted(`PersistentVolumeClaim/shop/c${index}`, { risks: ['data-loss'] }),
    )
    const counted = fitMarkdown(planOf(claims), { bytes: 20_000 })
    expect([counted.text, counted.omitted.size]).toEqual([
      expect.stringMatching(/3000 Pers.*and 2751 more/s),
      3000,
    ])
    expect(fitMarkdown(planOf(claims)).omitted.size).toBe(0)

    const apps = times(500, (index) => app('prod', `app${index}`)).flat()
    const { text, omitted } = fitMarkdown(planOf(apps), { bytes: 20_000, notice: 'Acknowledged.' })
    const roots = apps.filter(({ id }) => id.startsWith('Kustomization/'))
    expect(roots.filter((root) => omitted.has(root))).toEqual(
      roots.filter(({ id }) => !text.includes(`\`${id}\``)),
    )
    expect(text).toMatch(/^###[^\n]*\n\nAcknowledged\..*Cut to fit: \d+ destructive changes/s)
  })
})

describe('findings', () => {
  it('say a repeated message once, and keep what differs', () => {
    const unchecked = times(8, (index) =>
      problem('fetch-failed', `oci://host/chart-${index} could not be fetched.`, {
        id: `HelmRelease/a/r${index}`,
      }),
    )
    for (const text of everyFormat(planOf([], { unchecked }))) {
      // The page shows a repeat's own message only where a filter hides the first.
      const shown = text.replace(/<span class="alone">.*?<\/span>/g, '')
      expect(count(shown, 'could not be fetched')).toBe(1)
      expect(text).toMatch(/HelmRelease\/a\/r7.*oci:..host.chart-7/)
    }
  })

  it('are cut short in a terminal if they are many and unchecked, but never if they are errors', () => {
    const many = times(30, (index) =>
      problem('offline', 'It was left out.', { id: `HelmRelease/a/r${index}` }),
    )
    expect(renderText(planOf([], { unchecked: many }), false)).toMatch(
      /a\/r3\n +and 26 more, which the other/,
    )
    expect(renderText(planOf([], { errors: many }), false)).toContain('a/r29')
  })

  it('name their subject once', () => {
    const about = (message: string): string =>
      renderMarkdown(
        planOf([], { warnings: [problem('held-up', message, { kustomization: 'shop/web' })] }),
      )
    expect(about('It waits for shop/web.')).toContain('- It waits for `shop/web`.')
    expect(about('It waits for shop/web-db.')).toContain('- **`shop/web`**: It waits')
  })

  it('on what Flux leaves alone take one line for each reason', () => {
    const untouched = ['prod', 'test'].flatMap((cluster) =>
      ['a', 'b'].map((name) => ({
        cluster,
        kustomization: 'a/b',
        id: `Service/x/${name}`,
        reason: 'suspended',
      })),
    ) as Untouched[]
    expect(renderMarkdown(planOf([], { untouched })).match(/^- .*/gm)).toEqual([
      '- `Service/x/a`, `Service/x/b` in `prod`, `test`: reconciliation is suspended',
    ])
  })

  it('keep a setting in one piece, and a count as a word', () => {
    const warnings = [
      problem('held-up', 'It holds up 2 more. Set spec.suspend: false, then merge.'),
    ]
    expect(renderMarkdown(planOf([], { warnings }))).toContain(
      'It holds up 2 more. Set `spec.suspend: false`, then merge.',
    )
  })

  it('keep a quoted command in one piece', () => {
    const unchecked = [problem('fetch-failed', 'Log in with "helm registry login", or "a b".')]
    expect(renderMarkdown(planOf([], { unchecked }))).toContain(
      'Log in with `"helm registry login"`, or `"a b"`.',
    )
  })

  it('link to the entry of their code, if it has one', async () => {
    const plan = planOf([], { errors: [problem('build-failed', 'Bad.'), problem('new', 'Odd.')] })
    const helpUrl = 'https://host.example/help.md'
    for (const text of [renderMarkdown(plan, { helpUrl }), renderHtml(plan, { helpUrl })])
      expect(text.match(/help\.md#[\w-]+/g)).toEqual(['help.md#build-failed'])
    expect(renderText(plan, false, { helpUrl })).toContain(`each [code]: ${helpUrl}`)
    const installed = { helpUrl: 'file:///opt/help.md' }
    expect(await renderPlan(plan, 'markdown', false, installed)).not.toContain('help.md')
  })

  it('on random values are ordinary warnings if the change brings them', () => {
    const warnings = [problem('random-values', 'It is random.', { new: true })]
    expect(renderMarkdown(planOf([], { warnings }))).toMatch(/#### ⚠️ Warnings\n\n- It is random/)
  })

  it('that the change does not bring take one line each', () => {
    const warnings = [
      ...times(3, (index) =>
        problem('existing-fault', `Fault ${'abc'[index]}.`, { kustomization: `a/k${index}` }),
      ),
      ...times(2, (index) =>
        problem('random-values', 'It is random.', { id: `Secret/a/s${index}` }),
      ),
    ]
    const plan = planOf([], { warnings })
    expect(renderText(plan, false).split('\n').slice(0, 4)).toEqual([
      expect.stringMatching(/^3 faults that the base already has, in a\/k0/),
      'Every upgrade makes new random values in Secret/a/s0, Secret/a/s1.',
      '',
      'No changes.',
    ])
    expect(renderMarkdown(plan)).toMatch(
      /^(?!.*Warnings).*<summary>3 faults.*Fault c.*<summary>Every upgrade/s,
    )
  })
})

describe('the last line', () => {
  it('says that charts were not rendered', () => {
    for (const text of everyFormat(planOf([imageBump('web', '1.0.0', '1.0.1')], { helm: false })))
      expect(text).toContain('charts not rendered')
  })

  it('says that no API server validated the plan, on the Git target only', () => {
    const plan = planOf([imageBump('web', '1.0.0', '2.0.0')])
    const validated = {
      ...plan,
      clusters: plan.clusters.map((cluster) => ({ ...cluster, target: 'sandbox' as const })),
    }
    for (const text of everyFormat(plan))
      expect(text).toMatch(/not validated by an API server.*sandbox/)
    for (const text of everyFormat(validated)) expect(text).not.toContain('not validated')
  })
})
