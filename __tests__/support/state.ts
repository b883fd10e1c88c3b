// Builds a finished cluster from renderings that are written out, so that no program has to run.
import { releasePolicy } from '../../src/appliers/helm-release/policy.ts'
import type { ApplierKind } from '../../src/appliers/kind.ts'
import { kindsFor } from '../../src/appliers/kinds.ts'
import { kustomizationPolicy } from '../../src/appliers/kustomization/policy.ts'
import { compareCluster } from '../../src/compare/compare.ts'
import type { Outcome } from '../../src/compare/entry.ts'
import { FileTree } from '../../src/files/tree.ts'
import { type Applier, type ApplierPair, applierKey } from '../../src/fleet/applier.ts'
import { type ClusterState, type Expanded, finishState } from '../../src/fleet/state.ts'
import type { Workspace } from '../../src/fleet/workspace.ts'
import { featuresOf } from '../../src/kustomize/controller-settings.ts'
import { isHelmRelease, qualifiedName } from '../../src/manifest/flux.ts'
import { isEqual, type JsonMap, toJsonText } from '../../src/manifest/json.ts'
import { isKnownClusterScoped } from '../../src/manifest/kinds.ts'
import { idOf, type KubeObject, refOf, withMetadata } from '../../src/manifest/object.ts'
import type { Finding } from '../../src/plan/finding.ts'
import { Vault } from '../../src/secrets/vault.ts'
import { GIT_TARGET } from '../../src/targets/git.ts'

/** An applier, with what it renders. A child is an item that renders something in turn. */
export interface Tree {
  object: KubeObject
  renders: (KubeObject | Tree)[]
  failures?: Finding[]
}

export function named(
  apiVersion: string,
  kind: string,
  qualified: string,
  rest: JsonMap = {},
): KubeObject {
  const [name = '', namespace] = qualified.split('/').reverse()
  return { apiVersion, kind, metadata: { name, namespace }, ...rest }
}

export const claim = (name: string, spec: JsonMap = {}): KubeObject =>
  named('v1', 'PersistentVolumeClaim', `shop/${name}`, { spec })
export const page = (name: string, text = 'a'): KubeObject =>
  named('v1', 'ConfigMap', `shop/${name}`, { data: { text } })
export const marked = (object: KubeObject, marker: string, value: string): KubeObject =>
  withMetadata(object, 'annotations', { [`kustomize.toolkit.fluxcd.io/${marker}`]: value })

export function kustomization(name: string, spec: JsonMap, ...renders: Tree['renders']): Tree {
  const full = { prune: true, sourceRef: { kind: 'GitRepository', name: 'fleet' }, ...spec }
  return {
    object: named('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', `flux/${name}`, {
      spec: full,
    }),
    renders,
  }
}

export function release(name: string, spec: JsonMap, ...renders: Tree['renders']): Tree {
  return {
    object: named('helm.toolkit.fluxcd.io/v2', 'HelmRelease', `shop/${name}`, { spec }),
    renders,
  }
}

const isTree = (item: KubeObject | Tree): item is Tree => !('apiVersion' in item)
const kinds = kindsFor(true)

function appliersIn(tree: Tree, parent?: Applier): Applier[] {
  const { object, renders, failures = [] } = tree
  const settings = featuresOf(undefined)
  const policy = (isHelmRelease(object) ? releasePolicy : kustomizationPolicy)(object, settings)
  const objects = renders.map((item) =>
    withMetadata(isTree(item) ? item.object : item, 'labels', policy.apply.ownerLabels),
  )
  const key = toJsonText([objects, failures.length])
  const kind = kinds.followed.find((each) => each.matches(object)) as ApplierKind
  const applier: Applier = {
    key: applierKey(undefined, refOf(object)),
    id: idOf(refOf(object)),
    name: qualifiedName(object),
    kind: {
      ...kind,
      describe: () => ({ path: '', source: policy.trigger === 'interval' ? 'fleet' : undefined }),
    },
    object,
    parent,
    settings,
    policy,
    home: undefined,
    destination: undefined,
    isOrphaned: false,
    declaredAt: () => undefined,
    inputs: { key, files: [], missing: [], failures: [], isLocal: true },
    dataRead: new Set(),
    outlook: {
      cost: isHelmRelease(object) ? 'download' : 'local',
      mayYield: () => true,
      mayNest: () => true,
      mayRead: () => true,
    },
    result: {
      key,
      objects: objects.map((each) => ({ object: each })),
      failures,
      findings: [],
      unread: [],
      installation: object.metadata.name,
    },
  }
  return [applier, ...renders.filter(isTree).flatMap((child) => appliersIn(child, applier))]
}

/**
 * Both revisions lie under one root. Each of `mixed` is a state that the applier of its name passes
 * through.
 */
export function stateOf(
  base: Tree['renders'],
  head: Tree['renders'],
  mixed: Tree[] = [],
): Promise<ClusterState> {
  const [before = [], after = []] = [base, head].map((items) =>
    appliersIn(kustomization('root', {}, ...items)),
  )
  const pairOf = (key: string): ApplierPair => {
    const [old, current] = [before, after].map((side) =>
      side.find((applier) => applier.key === key),
    )
    const states = mixed
      .flatMap((tree) => appliersIn(tree, old?.parent).slice(0, 1))
      .filter((each) => each.key === key)
    const isSame =
      old?.inputs.key === current?.inputs.key && isEqual(old?.object.spec, current?.object.spec)
    return { key, base: old, head: current, mixed: states, reasons: isSame ? [] : ['it changed'] }
  }
  const expanded: Expanded = {
    cluster: {
      path: 'prod',
      flavour: 'flux',
      entries: { base: undefined, head: undefined },
      selected: true,
      findings: [],
    },
    roots: {},
    appliers: new Map([...after, ...before].map(({ key }) => [key, pairOf(key)])),
    cycles: [],
  }
  const revisions = { changedPaths: [], trees: { base: new FileTree([]), head: new FileTree([]) } }
  const workspace = {
    revisions,
    kinds,
    vault: new Vault(),
    isClusterScoped: isKnownClusterScoped,
    all: false,
  }
  return finishState(expanded, workspace as unknown as Workspace, {})
}

/** An outcome in a form that one assertion can cover whole. */
export function linesOf({ entries, untouched, findings }: Outcome): string[] {
  return [
    ...entries.map(({ action, ref, recreates, race, blocked }) =>
      [recreates ? 'recreated' : action, ref.name, race && '(race)', blocked && '(blocked)']
        .filter(Boolean)
        .join(' '),
    ),
    ...untouched.map(({ subject, reason }) => `untouched ${subject.ref.name}: ${reason}`),
    ...findings.map(({ level, code }) => `${level}: ${code}`),
  ].sort()
}

export const compared = async (...revisions: Parameters<typeof stateOf>): Promise<string[]> =>
  linesOf(await compareCluster(await stateOf(...revisions), GIT_TARGET))
