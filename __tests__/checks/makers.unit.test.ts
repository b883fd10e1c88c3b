import { describe, expect, it } from 'vitest'
import type { JsonMap } from '../../src/manifest/json.ts'
import { mayMake } from '../../src/manifest/makers.ts'
import type { KubeObject } from '../../src/manifest/object.ts'
import { referencesOf } from '../../src/manifest/references.ts'

function object(
  type: string,
  id: string,
  spec: JsonMap = {},
  annotations: JsonMap = {},
): KubeObject {
  const [apiVersion = '', kind = ''] = type.split(' ')
  const [name = '', namespace] = id.split('/').reverse()
  return { apiVersion, kind, metadata: { name, namespace, annotations }, spec }
}

const pod = (spec: JsonMap): JsonMap => ({ template: { spec } })
const EXTERNAL = 'external-secrets.io/v1 ExternalSecret'
const REFLECTED = { 'reflector.v1.k8s.emberstack.com/reflection-allowed': 'true' }
const TLS = { tls: [{ secretName: 'web-login' }] }
const TOLD = pod({ containers: [{ args: ['--secret-name=web-login'] }] })

describe('what may make the Secret shop/web-login', () => {
  const makes = (maker: KubeObject): boolean =>
    mayMake(maker, { kind: 'Secret', namespace: 'shop', name: 'web-login' })

  it.each([
    object(EXTERNAL, 'shop/web-login'),
    object(EXTERNAL, 'shop/web', { target: { name: 'web-login' } }),
    object('bitnami.com/v1alpha1 SealedSecret', 'shop/web-login'),
    object('v1 Secret', 'vault/web-login', {}, REFLECTED),
    object('networking.k8s.io/v1 Ingress', 'shop/site', TLS, {
      'cert-manager.io/cluster-issuer': 'a',
    }),
    object('batch/v1 Job', 'shop/setup', TOLD),
    object('db.example/v1 Database', 'shop/web'),
    object('db.example/v1 User', 'shop/clerk', { secretName: 'web-login' }),
    object('external-secrets.io/v1 ClusterExternalSecret', 'stamped/all', {
      externalSecretName: 'web-login',
    }),
  ])('$kind $metadata.name', (maker) => expect(makes(maker)).toBe(true))

  it.each([
    object(EXTERNAL, 'shop/web'),
    object(EXTERNAL, 'shop/web-login', { target: { name: 'other' } }),
    object('v1 Secret', 'vault/web-login'),
    object('v1 ConfigMap', 'shop/web-login'),
    object('networking.k8s.io/v1 Ingress', 'shop/site', TLS),
    object('apps/v1 Deployment', 'shop/web', TOLD),
    object('helm.toolkit.fluxcd.io/v2 HelmRelease', 'shop/web', {
      values: { secret: 'web-login' },
    }),
    object('monitoring.coreos.com/v1 ServiceMonitor', 'shop/web'),
    object('db.example/v1 Database', 'depot/web'),
  ])('not $kind $metadata.name', (maker) => expect(makes(maker)).toBe(false))
})

it('knows the claims of a StatefulSet', () => {
  const set = object('apps/v1 StatefulSet', 'shop/db', {
    volumeClaimTemplates: [{ metadata: { name: 'data' } }],
  })
  const makes = (name: string): boolean =>
    mayMake(set, { kind: 'PersistentVolumeClaim', namespace: 'shop', name })
  expect(['data-db-0', 'data'].map(makes)).toEqual([true, false])
})

it('lists what pods need, without what is optional or not mounted', () => {
  const spec = pod({
    serviceAccountName: 'account',
    initContainers: [
      {
        envFrom: [
          { configMapRef: { name: 'settings' } },
          { secretRef: { name: 'a', optional: true } },
        ],
      },
    ],
    containers: [
      {
        env: [{ valueFrom: { secretKeyRef: { name: 'login' } } }],
        volumeMounts: [{ name: 'mounted' }],
      },
    ],
    volumes: [
      { name: 'mounted', projected: { sources: [{ secret: { name: 'projected' } }] } },
      { name: 'idle', secret: { secretName: 'b' } },
      { name: 'data', persistentVolumeClaim: { claimName: 'books' } },
    ],
  })
  const needs = referencesOf(object('batch/v1 CronJob', 'shop/nightly', { jobTemplate: { spec } }))
  expect(needs.map(({ ref: { kind, name } }) => `${kind}/${name}`)).toEqual([
    'ServiceAccount/account',
    'ConfigMap/settings',
    'Secret/login',
    'Secret/projected',
    'PersistentVolumeClaim/books',
  ])
})
