import type { Difference } from '../manifest/field-diff.ts'
import { overlaps } from '../manifest/field-path.ts'
import { listAt } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { ROLLS_PODS } from '../manifest/workloads.ts'
import { RISKS, type Risk } from '../plan/codes.ts'
import type { Action } from '../plan/plan.ts'
import { type RoleLookup, widensAccess } from './access.ts'
import { opensEntrance } from './exposure.ts'
import { gainsPrivileges } from './privileges.ts'

export interface RiskSubject {
  action: Action
  kind: string
  before: KubeObject | undefined
  after: KubeObject | undefined
  fields: readonly Difference[]
  recreates: boolean
  /** Pods restart for a reason that no field shows. */
  restarts: boolean
  /** For an applier: whether data is deleted along with it. */
  takesData: boolean
  /** For an applier that stays: data goes with its objects. */
  dropsData?: boolean | undefined
  findRole?: RoleLookup
  /** The globs of the configuration's `private-gateways`, if it has the key. */
  privateGateways?: readonly string[] | undefined
}

const HOLDS_DATA = /^(Namespace|CustomResourceDefinition|PersistentVolumeClaim|PersistentVolume)$/

export function holdsData(kind: string, object: KubeObject | undefined): boolean {
  if (kind === 'StatefulSet')
    return !object || listAt(object, 'spec', 'volumeClaimTemplates').length > 0
  return HOLDS_DATA.test(kind)
}

export function restartsPods(kind: string, fields: readonly Difference[]): boolean {
  return ROLLS_PODS.test(kind) && fields.some(({ path }) => overlaps(path, ['spec', 'template']))
}

export function risksOf(subject: RiskSubject): Risk[] {
  const { action, kind, before, after, fields, recreates, restarts, takesData } = subject
  const isGone = action === 'deleted' || recreates
  const holds: Record<Risk, boolean> = {
    'data-loss': subject.dropsData || (isGone && (takesData || holdsData(kind, before ?? after))),
    recreate: recreates,
    restart:
      action === 'drifted' &&
      (restarts || restartsPods(kind, fields) || (recreates && ROLLS_PODS.test(kind))),
    'wider-rbac': widensAccess(before, after, subject.findRole),
    'public-exposure': opensEntrance(before, after, subject.privateGateways),
    privileges: gainsPrivileges(before, after),
    'scale-to-zero':
      action === 'drifted' &&
      fields.some(
        ({ path, after: value }) =>
          value === 0 && path[0] === 'spec' && /^replica(s|Count)$/.test(String(path.at(-1))),
      ),
  }
  return RISKS.filter((risk) => holds[risk])
}
