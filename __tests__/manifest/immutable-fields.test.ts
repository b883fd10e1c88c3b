import { afterAll, beforeAll, expect, it } from 'vitest'
import { startSandbox } from '../../src/cluster/sandbox.ts'
import type { ThrowawayApi } from '../../src/cluster/throwaway.ts'
import { formatPath } from '../../src/manifest/field-path.ts'
import { immutableChanges } from '../../src/manifest/immutable-fields.ts'
import { withValue } from '../../src/manifest/json.ts'
import { definition, deployment, object } from '../support/manifests.ts'
import { eventually } from '../support/programs.ts'
import { suite } from '../support/suite.ts'

const edited = (root, edits) =>
  Object.entries(edits).reduce(
    (result, [path, value]) => withValue(result, path.split('.'), value),
    root,
  )

const workload = (kind, spec) => ({ ...deployment('default/x', {}, spec), kind })
const pods = { 'spec.template.metadata.labels.tier': 'web' }
const selectorEdits = {
  refused: [[pods, { 'spec.selector.matchLabels.tier': 'web' }]],
  accepted: [
    pods,
    { 'spec.selector.matchExpressions': [] },
    { 'spec.template.spec.containers.0.image': 'app:2' },
  ],
}
const claimSpec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '2Gi' } } }
const backup = { apiGroup: 'backup.example', kind: 'Restore', name: 'one' }
const snapshot = { apiGroup: 'snapshot.storage.k8s.io', kind: 'VolumeSnapshot', name: 'one' }
const onNode = (name) => ({
  required: {
    nodeSelectorTerms: [{ matchExpressions: [{ key: 'node', operator: 'In', values: [name] }] }],
  },
})
const instead = (source, value) => ({ 'spec.csi': undefined, [`spec.${source}`]: value })
const binding = (kind, name) => ({
  object: object('rbac.authorization.k8s.io/v1', kind, name, {
    roleRef: { kind: 'ClusterRole', name: 'view' },
  }),
  refused: [{ 'roleRef.name': 'edit' }],
  accepted: [
    { 'roleRef.apiGroup': 'rbac.authorization.k8s.io' },
    { subjects: [{ kind: 'User', name: 'u' }] },
  ],
})
const frozen = { immutable: true }
const JOB_CONTAINER = 'spec.template.spec.containers.0'
const CLAIM_TEMPLATE = 'spec.volumeClaimTemplates.0'

/**
 * An entry is the edit under test, or a pair of edits: one that makes the base, and the one under
 * test.
 */
const KINDS = [
  ...['Deployment', 'DaemonSet', 'ReplicaSet'].map((kind) => ({
    object: workload(kind),
    ...selectorEdits,
  })),
  {
    object: workload('StatefulSet', {
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claimSpec }],
    }),
    refused: [
      ...selectorEdits.refused,
      { 'spec.serviceName': 'other' },
      { 'spec.podManagementPolicy': 'Parallel' },
      { [`${CLAIM_TEMPLATE}.spec.resources.requests.storage`]: '3Gi' },
      { [`${CLAIM_TEMPLATE}.metadata.labels`]: { chart: '' } },
      { 'spec.volumeClaimTemplates': undefined },
    ],
    accepted: [
      { 'spec.replicas': 3 },
      { 'spec.podManagementPolicy': 'OrderedReady' },
      { [`${CLAIM_TEMPLATE}.spec.resources.requests.storage`]: '2048Mi' },
      {
        [`${CLAIM_TEMPLATE}.spec.volumeMode`]: 'Filesystem',
        [`${CLAIM_TEMPLATE}.metadata.annotations`]: {},
      },
      {
        [`${CLAIM_TEMPLATE}.apiVersion`]: 'v1',
        [`${CLAIM_TEMPLATE}.kind`]: 'PersistentVolumeClaim',
      },
    ],
  },
  {
    object: object('batch/v1', 'Job', 'default/x', {
      spec: {
        template: {
          spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'app:1' }] },
        },
      },
    }),
    refused: [
      { [`${JOB_CONTAINER}.image`]: 'app:2' },
      { [`${JOB_CONTAINER}.env`]: [{ name: 'A' }] },
      { [`${JOB_CONTAINER}.imagePullPolicy`]: 'Never' },
      { 'spec.template.spec.nodeSelector': { disk: 'ssd' } },
      pods,
      { 'spec.completions': 2 },
      [{ 'spec.completions': 1 }, { 'spec.completionMode': 'Indexed' }],
      [{ 'spec.suspend': true }, { [`${JOB_CONTAINER}.image`]: 'app:2' }],
    ],
    accepted: [
      { 'spec.backoffLimit': 1, 'spec.completions': 1, 'spec.completionMode': 'NonIndexed' },
      { [`${JOB_CONTAINER}.imagePullPolicy`]: 'IfNotPresent', [`${JOB_CONTAINER}.resources`]: {} },
      { 'spec.template.spec.dnsPolicy': 'ClusterFirst', 'spec.template.spec.hostNetwork': false },
      [
        { [`${JOB_CONTAINER}.resources.limits.cpu`]: 0.7 },
        { [`${JOB_CONTAINER}.resources.limits.cpu`]: '700m' },
      ],
      [{ 'spec.suspend': true }, { 'spec.template.spec.nodeSelector': { disk: 'ssd' }, ...pods }],
      [
        { 'spec.completionMode': 'Indexed', 'spec.completions': 2, 'spec.parallelism': 2 },
        { 'spec.completions': 3, 'spec.parallelism': 3 },
      ],
    ],
  },
  {
    object: object('v1', 'Service', 'default/x', {
      spec: { ports: [{ port: 80, protocol: 'TCP' }] },
    }),
    refused: [
      { 'spec.clusterIP': 'None' },
      [{ 'spec.clusterIP': '10.96.0.11' }, { 'spec.clusterIP': '10.96.0.12' }],
      [{ 'spec.type': 'LoadBalancer' }, { 'spec.loadBalancerClass': 'lb.example/a' }],
      [
        { 'spec.type': 'LoadBalancer', 'spec.loadBalancerClass': 'a' },
        { 'spec.loadBalancerClass': undefined },
      ],
    ],
    accepted: [
      { 'spec.type': 'LoadBalancer', 'spec.loadBalancerClass': 'lb.example/a' },
      [{ 'spec.clusterIP': 'None' }, { 'spec.clusterIP': undefined }],
      [
        { 'spec.type': 'ExternalName', 'spec.externalName': 'db.example' },
        { 'spec.type': undefined, 'spec.externalName': undefined, 'spec.clusterIP': 'None' },
      ],
    ],
  },
  {
    object: object('v1', 'PersistentVolumeClaim', 'default/x', { spec: claimSpec }),
    status: { phase: 'Bound', capacity: { storage: '2Gi' } },
    refused: [
      { 'spec.accessModes': ['ReadWriteMany'] },
      { 'spec.volumeMode': 'Block' },
      { 'spec.selector': { matchLabels: { a: 'b' } } },
      { 'spec.resources.requests.storage': '2G' },
      { 'spec.dataSourceRef': backup },
      [{ 'spec.dataSourceRef': backup }, { 'spec.dataSourceRef.name': 'two' }],
      [{ 'spec.storageClassName': 'slow' }, { 'spec.storageClassName': 'fast' }],
      [{ 'spec.storageClassName': 'slow' }, { 'spec.storageClassName': undefined }],
      [{ 'spec.storageClassName': '' }, { 'spec.storageClassName': 'fast' }],
      [{ 'spec.volumeName': 'one' }, { 'spec.volumeName': 'two' }],
      [{ 'spec.volumeName': 'one' }, { 'spec.volumeName': undefined }],
    ],
    accepted: [
      { 'spec.resources.requests.storage': '10Gi' },
      { 'spec.resources.requests.storage': '2048Mi', 'spec.volumeMode': 'Filesystem' },
      { 'spec.storageClassName': 'fast' },
      { 'spec.volumeName': 'one' },
      [{ 'spec.dataSourceRef': backup }, { 'spec.dataSourceRef': undefined }],
      [
        { 'spec.dataSource': snapshot },
        { 'spec.dataSource': undefined, 'spec.dataSourceRef': snapshot },
      ],
    ],
  },
  {
    object: object('v1', 'PersistentVolume', 'x', {
      spec: {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '1Gi' },
        csi: { driver: 'a', volumeHandle: 'h' },
      },
    }),
    refused: [
      { 'spec.csi.volumeHandle': 'other' },
      { 'spec.volumeMode': 'Block' },
      [{ 'spec.nodeAffinity': onNode('a') }, { 'spec.nodeAffinity': onNode('b') }],
      [instead('nfs', { server: 'a', path: '/a' }), { 'spec.nfs.server': 'b' }],
      [instead('hostPath', { path: '/a' }), { 'spec.hostPath.path': '/b' }],
      [
        { ...instead('local', { path: '/a' }), 'spec.nodeAffinity': onNode('a') },
        { 'spec.local.path': '/b' },
      ],
      [
        instead('iscsi', { targetPortal: 'a', iqn: 'iqn.2001-04.example:a', lun: 1 }),
        { 'spec.iscsi.lun': 2 },
      ],
      [instead('fc', { wwids: ['a'] }), { 'spec.fc.wwids': ['b'] }],
    ],
    accepted: [
      {
        'spec.capacity.storage': '2Gi',
        'spec.accessModes': ['ReadWriteMany'],
        'spec.csi.readOnly': false,
      },
      { 'spec.nodeAffinity': onNode('a') },
      { 'spec.csi.controllerExpandSecretRef': { name: 'a', namespace: 'default' } },
    ],
  },
  binding('RoleBinding', 'default/x'),
  binding('ClusterRoleBinding', 'x'),
  {
    object: object('v1', 'ConfigMap', 'default/x', { data: { a: 'b' } }),
    refused: [
      [frozen, { 'data.a': 'c' }],
      [frozen, { 'data.type': '' }],
      [frozen, { binaryData: { c: 'YQ==' } }],
      [frozen, { immutable: false }],
    ],
    accepted: [{ ...frozen, 'data.a': 'c' }, [frozen, { 'metadata.labels.a': 'b' }]],
  },
  {
    object: object('v1', 'Secret', 'default/x', { data: { username: 'YQ==' } }),
    refused: [{ type: 'kubernetes.io/basic-auth' }, [frozen, { 'data.username': 'Yg==' }]],
    accepted: [{ type: 'Opaque', 'data.username': 'Yg==' }],
  },
  {
    object: object('storage.k8s.io/v1', 'StorageClass', 'x', { provisioner: 'a' }),
    refused: [
      { provisioner: 'b' },
      { parameters: { type: 'Opaque' } },
      { reclaimPolicy: 'Retain' },
      { volumeBindingMode: 'WaitForFirstConsumer' },
    ],
    accepted: [
      { allowVolumeExpansion: true, reclaimPolicy: 'Delete', volumeBindingMode: 'Immediate' },
    ],
  },
  {
    object: object('storage.k8s.io/v1', 'CSIDriver', 'x', { spec: { podInfoOnMount: false } }),
    refused: [{ 'spec.attachRequired': false }, { 'spec.volumeLifecycleModes': ['Ephemeral'] }],
    accepted: [{ 'spec.attachRequired': true, 'spec.volumeLifecycleModes': ['Persistent'] }],
  },
  {
    object: object('scheduling.k8s.io/v1', 'PriorityClass', 'x', { value: 1 }),
    refused: [{ value: 2 }, { preemptionPolicy: 'Never' }],
    accepted: [{ description: 'low', preemptionPolicy: 'PreemptLowerPriority' }],
  },
  {
    object: object('networking.k8s.io/v1', 'IngressClass', 'x', {
      spec: { controller: 'proxy.example/a' },
    }),
    refused: [{ 'spec.controller': 'proxy.example/b' }],
    accepted: [{ 'spec.parameters': { kind: 'Settings', name: 'a' } }],
  },
  {
    object: object('node.k8s.io/v1', 'RuntimeClass', 'x', { handler: 'a' }),
    refused: [{ handler: 'b' }],
    accepted: [{ scheduling: { nodeSelector: { a: 'b' } } }],
  },
  {
    object: object('discovery.k8s.io/v1', 'EndpointSlice', 'default/x', {
      addressType: 'IPv4',
      endpoints: [],
    }),
    refused: [{ addressType: 'IPv6' }],
    accepted: [{ ports: [{ port: 80 }] }],
  },
]

suite('immutable fields, held against an API server', ['etcd', 'kube-apiserver'], () => {
  let api: ThrowawayApi
  let count = 0
  beforeAll(async () => {
    api = await startSandbox({ offline: true, kubernetesVersion: undefined })
  })
  afterAll(() => api.remove())

  async function create(base, status) {
    const resource = await api.resource(base.apiVersion, base.kind)
    await eventually(async () =>
      expect(
        (await api.get(await api.resource('v1', 'Namespace'), '', 'default')).kind,
      ).toBeDefined(),
    )
    const created = await api.apply(resource, base)
    expect(created.status, JSON.stringify(created.body)).toBe(201)
    if (status) await api.setStatus(resource, base, status)
    return resource
  }

  async function outcomeOf(resource, before, after) {
    const { status, body } = await api.dryRun(resource, after)
    const isAboutTheUpdate =
      /immutable|forbidden|may not (be )?change|cannot change|can ?not be less|must remain/i.test(
        body.message,
      )
    const refusal = isAboutTheUpdate ? 'refused' : body.message
    return {
      server: status === 200 ? 'accepted' : refusal,
      ours: immutableChanges(before, after).length > 0 ? 'refused' : 'accepted',
    }
  }

  it.each(KINDS)('agrees on a $object.kind', async (kind) => {
    for (const expected of ['refused', 'accepted']) {
      for (const entry of kind[expected]) {
        const [setUp, edit] = Array.isArray(entry) ? entry : [{}, entry]
        const before = edited(kind.object, { ...setUp, 'metadata.name': `case${++count}` })
        const outcome = await outcomeOf(
          await create(before, kind.status),
          before,
          edited(before, edit),
        )
        expect.soft(outcome, JSON.stringify(entry)).toEqual({ server: expected, ours: expected })
      }
    }
  })

  it('agrees on an established definition', async () => {
    const before = definition('Beacon', 'harbour.example', {})
    const resource = await create(before)
    await eventually(async () => {
      const { status } = await api.get(resource, undefined, before.metadata.name)
      expect(status.conditions).toContainEqual(
        expect.objectContaining({ type: 'Established', status: 'True' }),
      )
    })
    for (const [edit, expected] of [
      [{ 'spec.scope': 'Cluster' }, 'refused'],
      [{ 'spec.names.kind': 'Light' }, 'refused'],
      [{ 'spec.versions': [{ ...before.spec.versions[0], name: 'v2' }] }, 'refused'],
      [{ 'spec.names.shortNames': ['bc'] }, 'accepted'],
    ])
      expect(await outcomeOf(resource, before, edited(before, edit))).toEqual({
        server: expected,
        ours: expected,
      })
  })

  it('names the field, and knows no custom kind', () => {
    const job = KINDS.find((kind) => kind.object.kind === 'Job').object
    const after = edited(job, { [`${JOB_CONTAINER}.image`]: 'app:2' })
    expect(immutableChanges(job, after).map(formatPath)).toEqual([
      'spec.template.spec.containers[name=main].image',
    ])
    expect(immutableChanges(job, { ...after, apiVersion: 'batch.volcano.sh/v1alpha1' })).toEqual([])
  })
})
