import { describe, expect, it } from 'vitest'
import type { Verdict } from '../../src/plan/codes.ts'
import type { Change, Plan, Untouched } from '../../src/plan/plan.ts'
import { verdictOf } from '../../src/plan/verdict.ts'
import { type Step, stepBetween } from '../../src/plan/version-step.ts'
import { renderJson } from '../../src/report/formats.ts'
import {
  created,
  deleted,
  drifted,
  field,
  IMAGE,
  imageBump,
  planOf,
  problem,
} from '../support/plans.ts'

const digest = (digit: string): string => `sha256:${digit.repeat(64)}`

describe('a step between versions', () => {
  it.each<[string, string, Step]>([
    ['1.9.0', '1.10.0', 'forward'],
    ['v1.2.3', '1.2.4', 'forward'],
    ['0.4.1', '0.4.2', 'forward'],
    ['16.3-alpine3.19', '16.4-alpine3.19', 'forward'],
    ['16.3-alpine3.19', '16.4-alpine3.20', 'other'],
    ['2.17.1-pg15', '2.17.2-pg17', 'other'],
    ['3.9.8-jdk8', '3.9.9-jdk21', 'other'],
    ['1.2.3-arm32v6', '1.2.4-arm32v7', 'other'],
    ['arm32v6-1.2.3', 'arm32v7-1.2.4', 'other'],
    ['16-2.5', '16-3.4', 'other'],
    ['16-2', '16-3', 'other'],
    ['16.4-12', '16.4-13', 'forward'],
    ['7.4.1-debian-12-r2', '7.4.2-debian-12-r0', 'forward'],
    ['7.4.1-debian-11-r2', '7.4.2-debian-12-r0', 'other'],
    ['v1.31.2+k3s1', 'v1.31.2+k3s2', 'forward'],
    ['1.2.3-20260101', '1.2.3-20260215', 'forward'],
    ['4.0.15.2941-ls290', '4.0.15.2941-ls291', 'forward'],
    ['1.41.3.9314-a0bfb8370', '1.41.4.9463-630c9f557', 'forward'],
    ['2.0.0-rc.1', '2.0.0', 'forward'],
    ['1.2.x', '1.3.x', 'forward'],
    ['version-1.2.3', 'version-1.3.0', 'forward'],
    [`1.2.3@${digest('a')}`, `1.2.4@${digest('b')}`, 'forward'],
    [`latest@${digest('a')}`, `latest@${digest('b')}`, 'digest'],
    [digest('a'), digest('b'), 'digest'],
    ['1.2.3', `1.2.3@${digest('b')}`, 'digest'],
    ['1.4.2', '2.0.0', 'major'],
    ['0.4.9', '0.5.0', 'major'],
    ['16-alpine3.19', '17-alpine3.19', 'major'],
    ['^1.2.0', '^2.0.0', 'major'],
    ['1.10.0', '1.9.9', 'downgrade'],
    ['2.0.0', '2.0.0-rc.1', 'downgrade'],
    ['1.2.3-r2', '1.2.3-r1', 'downgrade'],
    ['1.2.3', '1.3.0-rc.1', 'other'],
    ['1.2.3-alpine', '1.2.4-debian', 'other'],
    ['1.2.3', '1', 'other'],
    ['1.2.3', 'latest', 'other'],
    ['>=1.0.0 <2.0.0', '>=1.1.0 <3.0.0', 'other'],
    ['3fa9c12', '4ab0d31', 'other'],
    ['1234567', '7654321', 'other'],
    [`1.2.3@${digest('a')}`, '1.2.3', 'other'],
  ])('from %s to %s is %s', (from, to, step) => {
    expect(stepBetween(from, to)).toBe(step)
  })
})

describe('the verdict', () => {
  const apps = 'Kustomization/flux-system/apps'
  const bump = imageBump('web', '2.4.1', '2.4.2', { appliedBy: [apps] })
  const edit = drifted('ConfigMap/shop/settings', [field('data.level', 'info', 'debug')])
  const chartBump = drifted('HelmRelease/shop/db', [
    field('spec.chart.spec.version', '1.2.0', '1.3.0'),
  ])
  const sourceBump = drifted('OCIRepository/shop/db', [field('spec.ref.tag', '1.2.0', '1.3.0')])
  const tagBump = drifted('HelmRelease/shop/db', [field('spec.values.image.tag', '1.2.0', '1.3.0')])
  const release = 'shop/db'
  const rendered = (rest: Partial<Change> = {}): Change => ({ ...edit, release, ...rest })
  const alongside = (
    path: string,
    before: string,
    after: string,
    id = 'ConfigMap/shop/other',
    rest: Partial<Change> = {},
  ): Change[] => [bump, drifted(id, [field(path, before, after)], rest)]
  const tls = drifted('ConfigMap/shop/tls', [field('data.TLS_MIN_VERSION', '1.2', '1.3')])
  const hidden = { ...field(IMAGE, '***/web:1.0.0', '***/web:1.1.0'), masked: true }
  const regenerated = (values: string): Change[] => [
    imageBump('db', '1.2.0', '1.3.0', { release, appliedBy: [tagBump.id] }),
    deleted('ConfigMap/shop/values-a', { replacedBy: 'ConfigMap/shop/values-b' }),
    created(
      'ConfigMap/shop/values-b',
      {},
      {
        replaces: 'ConfigMap/shop/values-a',
        feeds: [tagBump.id],
        fields: [field('data.v', 'tag: 1.2.0\n', values)],
      },
    ),
    drifted('HelmRelease/shop/db', [
      field('spec.valuesFrom[name=values-b]', undefined, { kind: 'ConfigMap', name: 'values-b' }),
      field('spec.valuesFrom[name=values-a]', { kind: 'ConfigMap', name: 'values-a' }, undefined),
    ]),
  ]
  const newDigest = (to?: string): Change =>
    drifted('OCIRepository/shop/db', [field('spec.ref.digest', digest('a'), digest('b'))], {
      chartVersions: to ? { from: '1.0.0', to } : undefined,
    })
  const suspended = {
    cluster: 'prod',
    kustomization: 'a/b',
    id: 'Service/shop/x',
    reason: 'suspended',
  } as Untouched

  it.each<[string, Verdict, Change[], Partial<Plan>?]>([
    [
      'an error beside a deletion',
      'error',
      [deleted('Service/a/b')],
      { errors: [problem('fatal', '')] },
    ],
    [
      'a deletion beside a gap',
      'destructive',
      [deleted('Service/a/b')],
      { unchecked: [problem('offline', '')] },
    ],
    ['a bump that recreates', 'destructive', [{ ...bump, risks: ['recreate'] }]],
    ['data at risk', 'destructive', [{ ...edit, risks: ['data-loss'] }]],
    ['a bump beside a gap', 'incomplete', [bump], { unchecked: [problem('offline', '')] }],
    ['a file of unknown fate', 'incomplete', [], { files: [{ path: 'a.yaml', fate: 'unknown' }] }],
    ['nothing', 'none', []],
    ['existing drift', 'none', [deleted('Service/a/b', { cause: 'existing-drift' })]],
    ['an old fault', 'none', [], { warnings: [problem('existing-fault', '')] }],
    ['a warning alone', 'review', [], { warnings: [problem('unread-file', '')] }],
    ['a bump', 'routine', [bump]],
    [
      'a bump of a chart with random values',
      'routine',
      [chartBump],
      { warnings: [problem('random-values', '')] },
    ],
    ['a bump with a new warning', 'review', [bump], { warnings: [problem('no-effect', '')] }],
    ['a bump and an edit', 'review', [bump, edit]],
    ['a bump and a new object', 'review', [bump, created('Service/a/b', {})]],
    ['a bump and an edit that waits for a resume', 'review', [bump], { untouched: [suspended] }],
    ['a bump and a major one', 'review', [bump, imageBump('api', '1.0.0', '2.0.0')]],
    ['a downgrade', 'review', [imageBump('api', '1.1.0', '1.0.0')]],
    [
      'another image',
      'review',
      [drifted('Deployment/a/b', [field(IMAGE, 'good/web:1.0.0', 'evil/web:1.0.1')])],
    ],
    [
      'a bump and its label',
      'routine',
      alongside('metadata.labels["app.kubernetes.io/version"]', 'v2.4.1', 'v2.4.2'),
    ],
    [
      'a bump and its patch',
      'routine',
      alongside('spec.patches[0].patch', 'a: b\ntag: 2.4.1', 'a: b\ntag: 2.4.2', apps),
    ],
    [
      'a bump and more in its patch',
      'review',
      alongside('spec.patches[0].patch', 'a: b\ntag: 2.4.1', 'a: c\ntag: 2.4.2', apps),
    ],
    ['a tag in generated values', 'routine', regenerated('tag: 1.3.0\n')],
    ['more than a tag in generated values', 'review', regenerated('tag: 1.3.0\nroot: true\n')],
    [
      'a bump and its variable',
      'routine',
      alongside('spec.postBuild.substitute.WEB', '2.4.1', '2.4.2', apps),
    ],
    [
      'a bump and its JSON patch',
      'routine',
      alongside('spec.patches[0].patch', 'value: web:2.4.1', 'value: web:2.4.2', apps),
    ],
    [
      'a bump and the variable of another Kustomization',
      'review',
      alongside('spec.postBuild.substitute.WEB', '2.4.1', '2.4.2', 'Kustomization/a/b'),
    ],
    [
      'a bump and its source of variables',
      'routine',
      alongside('data.WEB', '2.4.1', '2.4.2', undefined, { feeds: [apps] }),
    ],
    ['a bump and a setting named tag', 'review', alongside('data.tag', '2.4.1', '2.4.2')],
    [
      'a bump inside a longer word',
      'review',
      alongside('metadata.labels.peer', '10.2.4.1', '10.2.4.2'),
    ],
    [
      'a bump under another spelling of Docker Hub',
      'routine',
      [drifted('Deployment/a/b', [field(IMAGE, 'redis:7.4.1', 'docker.io/library/redis:7.4.2')])],
    ],
    [
      'a chart that swaps an image',
      'review',
      [chartBump, rendered({ fields: [field(IMAGE, 'postgres:15.1', 'bitnami/postgresql:17.0')] })],
    ],
    [
      'a bumped chart whose files are edited',
      'review',
      [chartBump, rendered({ chartEdited: true })],
    ],
    [
      'a chart that upgrades Kubernetes',
      'review',
      [
        chartBump,
        drifted('KubeadmControlPlane/a/b', [field('spec.version', 'v1.31.2', 'v1.32.0')], {
          release,
          apiVersion: 'controlplane.cluster.x-k8s.io/v1beta1',
        }),
      ],
    ],
    ['a digest of the next chart', 'routine', [newDigest('1.1.0')]],
    ['a digest of a major chart', 'review', [newDigest('3.0.0')]],
    ['a digest that was not read', 'review', [newDigest()], { helm: false }],
    ['a short version that moves alike by chance', 'review', [imageBump('web', '1.2', '1.3'), tls]],
    ['a bump and a look-alike', 'review', alongside('data.peer', '10.2.4.1', '10.2.4.2')],
    [
      'a bump beside a secret that stays',
      'routine',
      [drifted('Deployment/a/b', [{ ...hidden, sameSecret: true }])],
    ],
    ['a bump beside a secret that changes', 'review', [drifted('Deployment/a/b', [hidden])]],
    [
      'what a bumped chart renders',
      'routine',
      [chartBump, rendered(), created('Service/a/b', {}, { release })],
    ],
    ['a chart that widens access', 'review', [chartBump, rendered({ risks: ['wider-rbac'] })]],
    [
      'a major version inside a chart',
      'review',
      [chartBump, imageBump('db', '15.1', '16.0', { release })],
    ],
    [
      'what a bumped source renders',
      'routine',
      [sourceBump, rendered({ chartSource: sourceBump.id })],
    ],
    [
      'what a packaged chart makes of a tag',
      'routine',
      [tagBump, rendered({ chartSource: 'HelmRepository/a/b' })],
    ],
    [
      'an edited chart and its tag',
      'review',
      [tagBump, rendered({ chartSource: 'GitRepository/a/b' })],
    ],
    ['an edited chart beside a bump', 'review', [bump, rendered()]],
    [
      'an edited chart beside a bumped source',
      'review',
      [sourceBump, rendered({ chartSource: 'GitRepository/a/b' })],
    ],
  ])('on %s is %s', (_, verdict, changes, rest) => {
    expect(verdictOf(planOf(changes, rest))).toBe(verdict)
  })

  it('is in the JSON, whatever a saved plan claims', () => {
    expect(JSON.parse(renderJson(planOf([edit]))).verdict).toBe('review')
    expect(JSON.parse(renderJson(planOf([edit], { verdict: 'routine' }))).verdict).toBe('review')
  })
})
