import intersects from 'semver/ranges/intersects.js'
import validRange from 'semver/ranges/valid.js'

/** The behaviour of Flux's controllers that depends on their version and flags. */
export interface Features {
  /** Which uses of an undefined variable fail: none, only a bare `${NAME}`, or all but defaults. */
  strict: 'off' | 'bare' | 'all'
  /** Nothing says which Flux runs, and substitution is strict only because the newest is assumed. */
  isStrictAssumed: boolean
  /** `spec.buildMetadata`, `spec.ignore` and `substituteStrategy` exist. */
  hasFlux29Fields: boolean
  /** An entry of `spec.images` is merged into the file's entry, not put in its place. */
  mergesImages: boolean
  /** helm-controller installs releases by server-side apply. */
  helmAppliesServerSide: boolean
  remoteBases: boolean
  crossNamespaceRefs: boolean
  defaultServiceAccount: string | undefined
}

/** The command lines of kustomize-controller and helm-controller. */
export type ControllerArguments = Partial<Record<'kustomize' | 'helm', readonly string[]>>

/** What Go's `strconv.ParseBool` takes for true. */
const TRUE = ['1', 't', 'T', 'true', 'True', 'TRUE']

/** The values of a flag, written `--name=value` or `--name value`. A switch takes no value from the next argument. */
function valuesOf(args: readonly string[], name: string, isSwitch = false): string[] {
  return args.flatMap((argument, index) => {
    if (argument.startsWith(`--${name}=`)) return argument.slice(name.length + 3)
    if (argument !== `--${name}`) return []
    return isSwitch ? 'true' : (args[index + 1] ?? [])
  })
}

const isSet = (args: readonly string[], name: string): boolean =>
  TRUE.includes(valuesOf(args, name, true).at(-1) ?? '')

function featureGate(args: readonly string[], name: string): boolean | undefined {
  const gates = valuesOf(args, 'feature-gates').flatMap((list) => list.split(','))
  const setting = gates
    .map((gate) => gate.split('=').map((part) => part.trim()))
    .findLast(([key]) => key === name)
  return setting && TRUE.includes(setting[1] ?? '')
}

/** `version` may be a range, which means the newest that fits. Without one, the newest of all is assumed. */
export function featuresOf(
  version: string | undefined,
  controllers?: ControllerArguments,
): Features {
  const { kustomize: args = [], helm = [] } = controllers ?? {}
  // A release candidate behaves like its release.
  const range = version
    ? validRange(version.replaceAll(',', ' ').replace(/(?<=\d)[-+][\w.+-]+/g, ''))
    : null
  const reaches = (least: string): boolean => range === null || intersects(range, `>=${least}`)
  const isRecent = reaches('2.9.0')
  const gate = featureGate(args, 'StrictPostBuildSubstitutions')
  const strictness = isRecent ? 'all' : 'bare'
  return {
    strict: (gate ?? isRecent) ? strictness : 'off',
    isStrictAssumed: range === null && gate === undefined,
    hasFlux29Fields: isRecent,
    mergesImages: reaches('2.9.3'),
    helmAppliesServerSide: reaches('2.8.0') && featureGate(helm, 'UseHelm3Defaults') !== true,
    remoteBases: !isSet(args, 'no-remote-bases'),
    crossNamespaceRefs: !isSet(args, 'no-cross-namespace-refs'),
    defaultServiceAccount: valuesOf(args, 'default-service-account').at(-1) || undefined,
  }
}
