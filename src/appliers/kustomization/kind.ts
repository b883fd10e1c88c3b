import { shapingSpec } from '../../kustomize/flux-edits.ts'
import { type Inputs, isPartial } from '../../kustomize/inputs.ts'
import { outlineOf } from '../../kustomize/may-yield.ts'
import { escapeRegExp } from '../../lib/glob.ts'
import { cached } from '../../lib/memo.ts'
import { decrypts, isKustomization, resumed, sourceRefOf } from '../../manifest/flux.ts'
import { at, isEqual, type JsonMap, toJsonText } from '../../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf } from '../../manifest/object.ts'
import { failed, unknowable } from '../../plan/finding.ts'
import { withPatchesRevealed } from '../../secrets/embedded.ts'
import { mayHoldNestingRelease, mayHoldReleaseReading } from '../helm-release/references.ts'
import {
  type ApplierInputs,
  type ApplierKind,
  OLD_SPEC_ON_NEW_FILES,
  type Rendering,
  type Scope,
} from '../kind.ts'
import { renderByLikelyVersion } from './assumed-version.ts'
import { blindSpotOf } from './blind-spots.ts'
import { failedInputs, failuresOf, fileReasons, filesOf, renderingOf } from './build.ts'
import { kustomizationPolicy } from './policy.ts'
import { specOf } from './spec.ts'
import { resolveVariables, type Variables } from './variables.ts'

export interface KustomizationInputs extends ApplierInputs {
  object: KubeObject
  scope: Scope
  /** What kustomize would read, without anything fetched. */
  local: Inputs
  variables: Variables
  /** A remote base is not plainly a third party's, and so may refer to this repository. */
  hasRelatedBase: boolean
}

function checkSpec(kustomization: KubeObject, { tools, settings }: Scope): void {
  const source = sourceRefOf(kustomization)
  if (!source.kind || !source.name)
    throw failed('invalid-manifest', 'The Kustomization has no spec.sourceRef.', {
      remedy: 'Give it a kind and a name.',
    })
  const places = [
    source.name,
    specOf(kustomization).path,
    at(kustomization, 'spec', 'components') ?? null,
  ]
  if (tools.vault.hasTokens(places)) {
    throw unknowable(
      'unknown-value',
      'Its path, components or source hold a secret or unknown variable.',
      {
        remedy: 'Pass a non-secret value with --var NAME=VALUE.',
      },
    )
  }
  if (!settings.crossNamespaceRefs && source.namespace !== namespaceOf(kustomization)) {
    const message = `Its source is in the namespace ${source.namespace}, and the controller refuses references across namespaces.`
    throw failed('source-invalid', message, { remedy: 'Move the source.' })
  }
}

const nesting = new WeakMap<Inputs, boolean>()
const specs = new WeakMap<KubeObject, { spec: JsonMap; isSecret: boolean }>()

async function collect(kustomization: KubeObject, scope: Scope, fetch: boolean): Promise<Inputs> {
  try {
    checkSpec(kustomization, scope)
    const request = {
      ...cached(specs, kustomization, () => {
        const [spec, { vault }] = [shapingSpec(kustomization), scope.tools]
        return { spec: withPatchesRevealed(spec, vault), isSecret: vault.hasSecrets(spec) }
      }),
      path: specOf(kustomization).path,
      decrypts: decrypts(kustomization),
      features: scope.settings,
    }
    const tree = await scope.openSource(sourceRefOf(kustomization), fetch)
    return await scope.tools.walks.inputsIn(tree, request, fetch ? scope.tools.network : undefined)
  } catch (error) {
    return failedInputs(error)
  }
}

function keyOf(kustomization: KubeObject, inputs: Inputs, variables: Variables): string {
  const commonMetadata = at(kustomization, 'spec', 'commonMetadata') ?? null
  return toJsonText([inputs.key, variables.key, commonMetadata, decrypts(kustomization)])
}

function variableReasons(base: KustomizationInputs, head: KustomizationInputs): string[] {
  const [before, after] = [base.variables, head.variables]
  if (before.key === after.key) return []
  if (before.failure?.message !== after.failure?.message)
    return ['its variables are invalid or missing']
  const outline = outlineOf(head.local)
  const mayUse = (text: string | RegExp): boolean => isPartial(head.local) || outline.mayHold(text)
  const names = [...new Set([...before.values.keys(), ...after.values.keys()])]
    .filter((name) => before.values.get(name)?.identity !== after.values.get(name)?.identity)
    .filter((name) => mayUse(new RegExp(`\\$\\{#?${escapeRegExp(name)}(?!\\w)`)))
  const rules = ({ active, strict, unknownSources }: Variables): string =>
    JSON.stringify([active, strict, unknownSources.map(idOf)])
  return [
    ...names.sort().map((name) => `the variable ${name} changed`),
    ...(rules(before) !== rules(after) && mayUse('$')
      ? ['the rules of its substitution changed']
      : []),
  ]
}

async function renderFiles(
  { object, scope, variables }: KustomizationInputs,
  files: Inputs,
): Promise<Rendering> {
  return renderingOf(
    keyOf(object, files, variables),
    files,
    await scope.tools.builder.build(files, object, variables),
  )
}

function mayNest({ local, scope, hasRelatedBase }: KustomizationInputs): boolean {
  const outline = outlineOf(local)
  const mayDeclareAppliers = (): boolean =>
    outline.mayDeclareKustomizations() || outline.mayYield({ kind: 'ResourceSet' })
  const mayHoldAppliers = (): boolean =>
    outline.remember('declares appliers', mayDeclareAppliers) ||
    mayHoldNestingRelease(outline, scope.tools)
  return hasRelatedBase || cached(nesting, local, mayHoldAppliers)
}

async function render(inputs: KustomizationInputs, fetch: boolean): Promise<Rendering> {
  const { object, scope, local, hasRelatedBase } = inputs
  const build = (files: Inputs): Promise<Rendering> => renderFiles(inputs, files)
  if (!isPartial(local)) return build(local)
  const withoutRemotes = fetch || hasRelatedBase ? undefined : await build(local)
  // The children must be found, even at the price of a download.
  const hidesChildren = withoutRemotes && withoutRemotes.failures.length > 0 && mayNest(inputs)
  return withoutRemotes && !hidesChildren
    ? withoutRemotes
    : build(await collect(object, scope, true))
}

export const KUSTOMIZATION: ApplierKind<KustomizationInputs> = {
  placeField: 'kustomization',
  matches: isKustomization,
  policy: kustomizationPolicy,
  resumed,

  async inputs(object, scope) {
    const { findData, tools, settings, isThirdParty } = scope
    const local = await collect(object, scope, false)
    const variables = resolveVariables(object, findData, tools.variables, settings, tools.vault)
    return {
      key: keyOf(object, local, variables),
      files: filesOf(local),
      missing: variables.unknownSources,
      liveReferences: variables.unknownSources,
      failures: [...failuresOf(local), ...(variables.failure ? [variables.failure.finding] : [])],
      isLocal: !isPartial(local),
      variables,
      object,
      scope,
      local,
      hasRelatedBase: [...local.missingRemotes.keys()].some((address) => !isThirdParty(address)),
    }
  },

  reasons(base, head) {
    const files = fileReasons(base.local, head.local)
    const isSourceChanged =
      base.local.key !== head.local.key &&
      files.length === 0 &&
      isEqual(base.object.spec, head.object.spec)
    return [
      ...files,
      ...(isSourceChanged ? ['its source changed'] : []),
      ...variableReasons(base, head),
    ]
  },

  // A new revision wakes a Kustomization at once, while its parent needs a whole reconcile to hand
  // over a new spec or new variables.
  mixes(base, head) {
    const isSame =
      head &&
      base.variables.key === head.variables.key &&
      isEqual(base.object.spec, head.object.spec)
    return isSame ? [] : [OLD_SPEC_ON_NEW_FILES]
  },

  outlook: (inputs) => ({
    cost: 'local',
    mayYield: (query) => outlineOf(inputs.local).mayYield(query),
    mayNest: () => mayNest(inputs),
    mayRead: (changed) =>
      mayHoldReleaseReading(outlineOf(inputs.local), changed, inputs.scope.tools),
    blindSpot: (rendering, name) =>
      blindSpotOf(name, inputs.local, inputs.hasRelatedBase, rendering),
  }),

  render: (inputs, fetch) => renderByLikelyVersion(inputs, (each) => render(each, fetch)),

  describe: ({ object, local }) => ({
    path: specOf(object).path,
    source: idOf(sourceRefOf(object)),
    isForeign: local.gaps.length > 0,
  }),
}
