import type { KubeObject } from '../manifest/object.ts'

export const ADMISSION_GROUP = 'admissionregistration.k8s.io'

const labels = { 'flux-plan-probe': 'true' }

/** The only object that the marker policy matches. */
export const PROBE: KubeObject = {
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  metadata: { name: 'flux-plan-probe', namespace: 'default', labels },
}

/** A policy and its binding, which warn with the marker once the server enforces them. */
export function markerPolicy(marker: string): KubeObject[] {
  const common = { apiVersion: `${ADMISSION_GROUP}/v1`, metadata: { name: marker } }
  const rule = {
    apiGroups: ['coordination.k8s.io'],
    apiVersions: ['v1'],
    operations: ['CREATE'],
    resources: ['leases'],
  }
  const policy = {
    matchConstraints: { objectSelector: { matchLabels: labels }, resourceRules: [rule] },
    validations: [{ expression: 'false', message: marker }],
  }
  const binding = { policyName: marker, validationActions: ['Warn'] }
  return [
    { ...common, kind: 'ValidatingAdmissionPolicy', spec: policy },
    { ...common, kind: 'ValidatingAdmissionPolicyBinding', spec: binding },
  ]
}
