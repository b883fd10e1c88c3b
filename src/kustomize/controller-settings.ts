import intersects from 'semver/ranges/intersects.js'
import validRange from 'semver/ranges/valid.js'
import type { KubeObject } from '../manifest/object.ts'
import { matchesSelector, SelectorError } from '../manifest/selector.ts'

// The flags and gates are those of each controller's main.go. docs/reference/flux-settings.md lists
// the ones that are not followed.

/** The objects that one controller reconciles. */
export type Watch = {
  labelSelector: string | undefined
  /** If false, the controller sees only the namespace in which it runs. */
  allNamespaces: boolean
}

/** The flags that kustomize-controller and helm-controller share. */
type CommonFlags = {
  watch: Watch
  crossNamespaceRefs: boolean
  defaultServiceAccount: string | undefined
  /** The field managers whose edits the controller undoes, besides kubectl's. */
  overriddenManagers: string[]
}

export type HelmFeatures = CommonFlags & {
  /** The major version of Helm that is built into helm-controller. */
  major: 3 | 4
  /** Releases are installed by server-side apply, unless they say otherwise. */
  appliesServerSide: boolean
  /** Hooks pass through the post-renderers, unless the release says otherwise. */
  postRendersHooks: boolean
  /** An OCI chart's digest is added to its version, so that new content starts an upgrade. */
  tracksDigest: boolean
  /** A release that names no strategy is retried after a failure, and never remediated. */
  retriesByDefault: boolean
  /** Selects the ConfigMaps and Secrets whose change starts an upgrade at once. */
  valuesSelector: string | undefined
}

/** What depends on Flux's version and flags. The fields at the top are kustomize-controller's. */
export interface Features extends CommonFlags {
  /** Which uses of an undefined variable fail: none, only a bare `${NAME}`, or all but defaults. */
  strict: 'off' | 'bare' | 'all'
  /**
   * Nothing says which Flux runs, and substitution is strict only because the newest is assumed.
   */
  isStrictAssumed: boolean
  /** `spec.buildMetadata`, `spec.ignore` and `substituteStrategy` exist. */
  hasFlux29Fields: boolean
  /** An entry of `spec.images` is merged into the file's entry, not put in its place. */
  mergesImages: boolean
  remoteBases: boolean
  /** The kinds, as `group/Kind`, that are applied in a stage of their own before the rest. */
  customStageKinds: string[]
  helm: HelmFeatures
  source: { watch: Watch }
}

/** The command lines of Flux's controllers. */
export type ControllerArguments = Partial<
  Record<'kustomize' | 'helm' | 'source', readonly string[]>
>

/** What Go's `strconv.ParseBool` takes for true. */
const TRUE = ['1', 't', 'T', 'true', 'True', 'TRUE']

/** The values of a flag, written `--name=value` or, unless the flag is a switch, `--name value`. */
function valuesOf(args: readonly string[], name: string, isSwitch = false): string[] {
  return args.flatMap((argument, index) => {
    if (argument.startsWith(`--${name}=`)) return argument.slice(name.length + 3)
    if (argument !== `--${name}`) return []
    return isSwitch ? 'true' : (args[index + 1] ?? [])
  })
}

const lastValueOf = (args: readonly string[], name: string): string | undefined =>
  valuesOf(args, name).at(-1) || undefined

const isSet = (args: readonly string[], name: string, byDefault = false): boolean =>
  TRUE.includes(valuesOf(args, name, true).at(-1) ?? String(byDefault))

function featureGate(args: readonly string[], name: string): boolean | undefined {
  const gates = valuesOf(args, 'feature-gates').flatMap((list) => list.split(','))
  const setting = gates
    .map((gate) => gate.split('=').map((part) => part.trim()))
    .findLast(([key]) => key === name)
  return setting && TRUE.includes(setting[1] ?? '')
}

export const watchOf = (args: readonly string[]): Watch => ({
  labelSelector: lastValueOf(args, 'watch-label-selector'),
  allNamespaces: isSet(args, 'watch-all-namespaces', true),
})

/** Whether a flag's label selector takes an object. One that holds a variable may take any. */
export function maySelect(labelSelector: string | undefined, object: KubeObject): boolean {
  try {
    return matchesSelector({ labelSelector }, object)
  } catch (error) {
    if (error instanceof SelectorError) return true
    throw error
  }
}

const commonFlagsOf = (args: readonly string[]): CommonFlags => ({
  watch: watchOf(args),
  crossNamespaceRefs: !isSet(args, 'no-cross-namespace-refs'),
  defaultServiceAccount: lastValueOf(args, 'default-service-account'),
  overriddenManagers: valuesOf(args, 'override-manager'),
})

function helmFeaturesOf(
  args: readonly string[],
  reaches: (least: string) => boolean,
): HelmFeatures {
  const usesHelm3Defaults = featureGate(args, 'UseHelm3Defaults') === true
  return {
    ...commonFlagsOf(args),
    major: reaches('2.8.0') ? 4 : 3,
    appliesServerSide: reaches('2.8.0') && !usesHelm3Defaults,
    postRendersHooks: reaches('2.9.0') && !usesHelm3Defaults,
    tracksDigest: featureGate(args, 'DisableChartDigestTracking') !== true,
    retriesByDefault: featureGate(args, 'DefaultToRetryOnFailure') === true,
    valuesSelector: featureGate(args, 'DisableConfigWatchers')
      ? undefined
      : (lastValueOf(args, 'watch-configs-label-selector') ?? 'reconcile.fluxcd.io/watch=Enabled'),
  }
}

/** A range as `version` means the newest Flux that fits, and no version means the newest of all. */
export function featuresOf(
  version: string | undefined,
  controllers?: ControllerArguments,
): Features {
  const { kustomize: args = [], helm = [], source = [] } = controllers ?? {}
  // A release candidate behaves like its release.
  const range = version
    ? validRange(version.replaceAll(',', ' ').replace(/(?<=\d)[-+][\w.+-]+/g, ''))
    : null
  const reaches = (least: string): boolean => range === null || intersects(range, `>=${least}`)
  const isRecent = reaches('2.9.0')
  const gate = featureGate(args, 'StrictPostBuildSubstitutions')
  const strictness = isRecent ? 'all' : 'bare'
  return {
    ...commonFlagsOf(args),
    strict: (gate ?? isRecent) ? strictness : 'off',
    isStrictAssumed: range === null && gate === undefined,
    hasFlux29Fields: isRecent,
    mergesImages: reaches('2.9.3'),
    remoteBases: !isSet(args, 'no-remote-bases'),
    customStageKinds: lastValueOf(args, 'custom-apply-stage-kinds')?.match(/[^\s,]+/g) ?? [],
    helm: helmFeaturesOf(helm, reaches),
    source: { watch: watchOf(source) },
  }
}
