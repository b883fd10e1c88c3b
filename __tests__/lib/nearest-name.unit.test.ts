import { expect, it } from 'vitest'
import { nearestName } from '../../src/lib/nearest-name.ts'

it.each<[string, string[], string | undefined]>([
  ['stroage', ['network', 'storage'], 'storage'],
  ['vaules', ['valuesFrom', 'values'], 'values'],
  ['dependson', ['dependsOn'], 'dependsOn'],
  ['rook-ceph', ['rook-ceph-cluster-extras', 'rook-ceph-cluster'], 'rook-ceph-cluster'],
  ['apps-cert-manager', ['cert-manager'], 'cert-manager'],
  ['api', ['app', 'apt'], undefined],
  ['storage', ['storage', 'stage-two'], undefined],
  ['post', ['postgres'], undefined],
])('takes %s among %j for %s', (name, candidates, meant) => {
  expect(nearestName(name, candidates)).toBe(meant)
})
