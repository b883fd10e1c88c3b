// A repository that is split into a fleet and a tenant gets the same changes as the whole.
import { expect, it } from 'vitest'
import { chart } from '../support/findings.ts'
import {
  bootstrap,
  configMap,
  deployment,
  helmRelease,
  kustomization,
  namespace,
  ORIGIN,
  secret,
  source,
  yaml,
} from '../support/manifests.ts'
import { suite } from '../support/suite.ts'
import { changeIn, claim, plan, planThrough, TENANT_URL } from '../support/tenants.ts'

function random(seed) {
  let state = seed * 2654435761
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return state / 2 ** 32
  }
  return {
    maybe: (value, chance = 0.5) => (next() < chance ? value : undefined),
    pick: (...items) => items[Math.floor(next() * items.length)],
  }
}

const sourceRef = { kind: 'GitRepository', name: 'harbor' }

/** One or two clusters, which apply the tenant's directories and chart from `url`. */
function fleetFiles({ maybe, pick }, url) {
  const clusterFiles = (name) => {
    const patch = '[{"op": "replace", "path": "/spec/replicas", "value": 7}]'
    const applying = (directory) =>
      kustomization(directory, {
        sourceRef,
        targetNamespace: 'wharf',
        prune: pick(true, true, false),
        namePrefix: maybe(`${name}-`, 0.2),
        patches: maybe([{ target: { kind: 'Deployment' }, patch }]),
        postBuild: maybe({
          substitute: { ZONE: name },
          substituteFrom: [{ kind: pick('ConfigMap', 'Secret'), name: 'settings' }],
        }),
      })
    const release = helmRelease('flux-system/till', {
      chart: { spec: { chart: './charts/till', reconcileStrategy: 'Revision', sourceRef } },
      values: { zone: name },
    })
    const objects = [
      source('GitRepository', 'harbor', { url, ref: { branch: 'main' } }),
      namespace('wharf'),
      configMap('flux-system/settings', { DOMAIN: `${name}.example` }),
      secret('flux-system/settings', { DOMAIN: 'hidden.example' }),
      applying('web'),
      applying('store'),
      kustomization('teams', { sourceRef }),
      ...(maybe([release]) ?? []),
    ]
    return {
      ...bootstrap(`clusters/${name}`),
      [`clusters/${name}/tenants.yaml`]: yaml(
        kustomization('tenants', { path: `./tenants/${name}` }),
      ),
      [`tenants/${name}/harbor.yaml`]: yaml(...objects),
    }
  }
  return { ...clusterFiles('prod'), ...maybe(clusterFiles('staging'), 0.3) }
}

/** One revision of the tenant. Two revisions drawn in turn differ by a few random edits. */
function tenantFiles({ maybe, pick }) {
  const child = kustomization('jobs', {
    sourceRef,
    targetNamespace: 'wharf',
    prune: pick(true, false),
  })
  const claimAt = pick('web', 'store', 'store', 'nowhere')
  const host = pick('plain', '${DOMAIN}', '${ZONE}', '${MISSING:=none}')
  return {
    'web/app.yaml': yaml(
      deployment('app', { image: pick('app:1.0.0', 'app:1.1.0') }, { replicas: pick(1, 2) }),
    ),
    'web/page.yaml': yaml(configMap('page', { host })),
    'web/claim.yaml': claimAt === 'web' ? yaml(claim('logbook')) : null,
    'store/claim.yaml': claimAt === 'store' ? yaml(claim('logbook')) : null,
    'store/stock.yaml': maybe('kind: [broken\n', 0.1) ?? yaml(configMap('stock')),
    'teams/teams.yaml': yaml(configMap('wharf/teams'), ...(maybe([child], 0.7) ?? [])),
    'jobs/job.yaml': yaml(configMap('job', { every: pick('hour', 'day') })),
    ...chart('till', {
      'till.yaml': configMap('wharf/till', { [pick('a', 'b')]: '{{ .Values.zone }}' }),
    }),
  }
}

const outcomeOf = ({ changes, untouched, errors, warnings, unchecked }) => ({
  changes,
  untouched,
  findings: [errors, warnings, unchecked].map((list) =>
    list.map(({ code, cluster, id }) => [code, cluster, id].join(' ')),
  ),
})

/** A chart's version names the commit, and a line may be the fleet's. Both differ by design. */
const comparable = (result) =>
  JSON.parse(
    JSON.stringify(outcomeOf(result), (key, value) =>
      /^(inFleet|chartVersions)$/.test(key) ? undefined : value,
    ),
  )

const SEEDS = Array.from({ length: Number(process.env.SEEDS ?? 8) }, (_, index) => index + 1)

suite('a repository that is split into a fleet and a tenant', ['kustomize', 'helm'], () => {
  it.each(SEEDS)('gets the changes of the whole, for the seed %i', async (seed) => {
    const draw = random(seed + 1000)
    const [base, head] = [tenantFiles(draw), tenantFiles(draw)]
    const whole = await changeIn(ORIGIN, { ...fleetFiles(random(seed), ORIGIN), ...base }, head)
    const tenant = await changeIn(TENANT_URL, base, head)
    const expected = await plan(whole, '--offline')
    const split = await planThrough(fleetFiles(random(seed), TENANT_URL), tenant, '--offline')
    expect(expected.changes.length + expected.errors.length).toBeGreaterThan(0)
    expect(comparable(split)).toEqual(comparable(expected))
  })
})
