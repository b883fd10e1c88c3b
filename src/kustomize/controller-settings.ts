/** The behaviour of kustomize-controller that depends on its version and flags. */
export interface Features {
  /** Which uses of an undefined variable fail: none, only a bare `${NAME}`, or all but defaults. */
  strict: 'off' | 'bare' | 'all'
  /** `spec.buildMetadata`, `spec.ignore` and `substituteStrategy` exist. */
  hasFlux29Fields: boolean
  /** An entry of `spec.images` is merged into the file's entry, not put in its place. */
  mergesImages: boolean
  remoteBases: boolean
  crossNamespaceRefs: boolean
  defaultServiceAccount: string | undefined
}

/** A missing or wildcard part means the newest. */
function isAtLeast(version: string | undefined, minor: number, patch = 0): boolean {
  const [major = Infinity, ownMinor = Infinity, ownPatch = Infinity] = (
    /\d+(\.\d+){0,2}/.exec(version ?? '')?.[0].split('.') ?? []
  ).map(Number)
  return major !== 2 ? major > 2 : ownMinor !== minor ? ownMinor > minor : ownPatch >= patch
}

/** `flags` is any text that holds the controller's command-line flags. */
export function featuresOf(version: string | undefined, flags = ''): Features {
  const isRecent = isAtLeast(version, 9)
  const gate = [...flags.matchAll(/StrictPostBuildSubstitutions=(true|false)/g)].at(-1)?.[1]
  const isStrict = gate === undefined ? isRecent : gate === 'true'
  return {
    strict: !isStrict ? 'off' : isRecent ? 'all' : 'bare',
    hasFlux29Fields: isRecent,
    mergesImages: isAtLeast(version, 9, 3),
    remoteBases: !/--no-remote-bases(?!=false)/.test(flags),
    crossNamespaceRefs: !/--no-cross-namespace-refs(?!=false)/.test(flags),
    defaultServiceAccount: /--default-service-account=([\w.-]+)/.exec(flags)?.[1],
  }
}
