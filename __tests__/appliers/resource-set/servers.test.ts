import { beforeAll, expect, it } from 'vitest'
import { withOperatorKinds } from '../../../src/definitions/operator-kinds.ts'
import { ApiServer, SERVER_TOOLS } from '../../support/api-server.ts'
import { expectNoTrace, expectPlan, fieldsOf } from '../../support/assertions.ts'
import { liveFleet } from '../../support/live-fleet.ts'
import { configMap, deployment, object, secret } from '../../support/manifests.ts'
import { marked, planBetween, provider, resourceSet, SET } from '../../support/resource-sets.ts'
import { suite } from '../../support/suite.ts'

const PROGRAMS = [...SERVER_TOOLS, 'helm']

suite('a ResourceSet in the sandbox', PROGRAMS, () => {
  it('forces only by its own marker, copies a Secret that Git lacks, and can be named by an Alert', async () => {
    const web = (name, rest) => {
      const labels = { app: '<< inputs.app >>' }
      const app = deployment(`default/${name}`, {}, { selector: { matchLabels: labels } }, rest)
      app.spec.template.metadata.labels = labels
      return app
    }
    const wrongMarker = {
      metadata: { annotations: { 'kustomize.toolkit.fluxcd.io/force': 'enabled' } },
    }
    const pull = secret('default/pull', undefined, {
      type: 'kubernetes.io/dockerconfigjson',
      ...marked({ copyFrom: 'flux-system/pull' }),
    })
    const state = (app, ...more) => [
      resourceSet({
        inputs: [{ app }],
        resources: [web('forced', marked({ force: 'enabled' })), ...more],
      }),
      resourceSet(
        { inputs: [{ app }], resources: [web('refused', wrongMarker)] },
        {},
        'flux-system/other',
      ),
    ]
    const alert = object('notification.toolkit.fluxcd.io/v1beta3', 'Alert', 'flux-system/pager', {
      spec: { providerRef: { name: 'pager' }, eventSources: [{ kind: 'ResourceSet', name: '*' }] },
    })
    expectPlan(
      await planBetween(state('one'), [...state('two', pull), alert], '--target', 'sandbox'),
      SET,
      'drifted ResourceSet/flux-system/other',
      'drifted Deployment/default/forced',
      'created Secret/default/pull',
      'created Alert/flux-system/pager',
      'errors: immutable-field',
    )
  })
})

suite('a ResourceSet on a live cluster', PROGRAMS, () => {
  const server = new ApiServer()
  beforeAll(async () => {
    await server.start()
    await server.apply(withOperatorKinds([]))
  })
  const ownedBy = (ns, each) => {
    const labels = {
      'resourceset.fluxcd.controlplane.io/name': 'set',
      'resourceset.fluxcd.controlplane.io/namespace': ns,
    }
    return { ...each, metadata: { ...each.metadata, labels } }
  }

  it("takes an unchanged provider's inputs from its status, and removes fields as the operator", async () => {
    const pulls = (ns, filter) => {
      const made = provider('pulls', {
        type: 'GitHubPullRequest',
        url: 'https://git.example.invalid/acme/shop',
        filter,
      })
      return { ...made, metadata: { name: 'pulls', namespace: ns } }
    }
    const set = (ns, data) =>
      resourceSet(
        {
          inputsFrom: [{ name: 'pulls' }],
          resources: [configMap(`${ns}/pull-<< inputs.id >>`, data)],
        },
        {},
        `${ns}/set`,
      )
    const planWith = async (filter) => {
      const { name: ns, plan } = await liveFleet(server, {
        base: (ns) => [pulls(ns), set(ns, { sha: '<< inputs.sha >>', old: 'gone' })],
        head: (ns) => [pulls(ns, filter), set(ns, { sha: '<< inputs.sha >>' })],
      })
      const withStatus = ({ spec, ...rest }, status) => ({ ...rest, status })
      const applied = [
        withStatus(pulls(ns), { exportedInputs: [{ id: '7', sha: 'c0ffee' }] }),
        withStatus(set(ns), {
          inventory: { entries: [{ id: `${ns}_pull-7__ConfigMap`, v: 'v1' }] },
        }),
        ownedBy(ns, configMap(`${ns}/pull-7`, { sha: 'c0ffee', old: 'gone' })),
      ]
      await server.apply(applied, 'flux-operator')
      return plan()
    }
    const plan = await planWith(undefined)
    expectPlan(plan, 'drifted ResourceSet/ns/set', 'drifted ConfigMap/ns/pull-7')
    expect(fieldsOf(plan, 'ConfigMap/ns/pull-7')).toEqual({ 'data.old': ['gone', undefined] })
    expectPlan(
      await planWith({ limit: 1 }),
      'drifted ResourceSet/ns/set',
      'drifted ResourceSetInputProvider/ns/pulls',
      'unchecked: provider-unknown',
      'unchecked: source-unknown',
    )
  })

  it('does not read an object that only the pull request names', async () => {
    const set = (ns, ...resources) =>
      resourceSet({ resources: [configMap(`${ns}/kept`), ...resources] }, {}, `${ns}/set`)
    const { name: ns, plan } = await liveFleet(server, {
      base: (ns) => [set(ns)],
      head: (ns) => [set(ns, configMap(`${ns}/copy`, {}, marked({ copyFrom: `${ns}/private` })))],
    })
    await server.apply(
      [configMap(`${ns}/private`, { a: 'marlin-spike' }), ownedBy(ns, configMap(`${ns}/kept`))],
      'flux-operator',
    )
    const found = await plan()
    expectPlan(
      found,
      'drifted ResourceSet/ns/set',
      'created ConfigMap/ns/copy',
      'unchecked: unknown-value',
    )
    expectNoTrace(JSON.stringify(found), ['marlin-spike'])
    expect(server.auditLog().filter(({ objectRef }) => objectRef?.name === 'private')).toEqual([])
  })
})
