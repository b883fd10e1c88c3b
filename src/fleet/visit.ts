import type { Build } from '../appliers/kustomization/post-build.ts'
import { type FindObject, resolveVariables } from '../appliers/kustomization/variables.ts'
import { environmentInputs } from '../appliers/nmanifest/layout.ts'
import type { FileTree } from '../files/tree.ts'
import { type BuildRequest, collectInputs } from '../kustomize/collect-inputs.ts'
import { shapingSpec } from '../kustomize/flux-edits.ts'
import { emptyInputs, type Inputs, isPartial } from '../kustomize/inputs.ts'
import { outlineOf } from '../kustomize/may-yield.ts'
import { collectWithRemotes } from '../kustomize/remote-bases.ts'
import { cached } from '../lib/memo.ts'
import { decrypts, sourceRefOf } from '../manifest/flux.ts'
import { textAt, toJsonText } from '../manifest/json.ts'
import { namespaceOf } from '../manifest/object.ts'
import { asFailure, type Finding, failed, unknowable } from '../plan/finding.ts'
import { withPatchesRevealed } from '../secrets/embedded.ts'
import { LIMITS } from '../system/limits.ts'
import type { Unit, Workspace } from './applier.ts'
import type { EntryPoint } from './roots/entry-points.ts'
import type { SourceResolver } from './source-resolver.ts'

export type Declaration = Omit<Unit, 'localInputs' | 'inputs' | 'variables' | 'build'>

export interface Surroundings {
  workspace: Workspace
  flavour: EntryPoint['flavour']
  checkout: FileTree
  sources: SourceResolver
  find: FindObject
}

/** `fetch` also reads foreign sources and remote bases. Without either, a Kustomization is built only if it may have children. */
export type Need = 'fetch' | 'build' | undefined

const collected = new WeakMap<FileTree, Map<string, Promise<Inputs>>>()

function depthOf({ parent }: Declaration): number {
  return parent ? depthOf(parent) + 1 : 0
}

function checkDefinition(declaration: Declaration, { workspace }: Surroundings): void {
  const { definition, features } = declaration
  if (depthOf(declaration) > LIMITS.kustomizationDepth)
    throw failed('limit-exceeded', `Kustomizations nest more than ${LIMITS.kustomizationDepth} deep. Flatten them.`)
  const source = sourceRefOf(definition)
  if (!source.kind || !source.name)
    throw failed('invalid-manifest', 'The Kustomization has no spec.sourceRef. Give it a kind and a name.')
  if (
    workspace.vault.hasTokens([
      source.name,
      textAt(definition, 'spec', 'path') ?? '',
      shapingSpec(definition).components ?? null,
    ])
  ) {
    throw unknowable(
      'unknown-value',
      'Its path, components or source hold a secret or unknown variable. Pass a non-secret value with --var NAME=VALUE.',
    )
  }
  if (!features.crossNamespaceRefs && source.namespace !== namespaceOf(definition)) {
    throw failed(
      'source-invalid',
      `Its source is in the namespace ${source.namespace}, and the controller refuses references across namespaces. Move the source.`,
    )
  }
}

async function inputsOf(declaration: Declaration, surroundings: Surroundings, fetch: boolean): Promise<Inputs> {
  const { definition, isFlux, features } = declaration
  const { workspace, flavour, checkout, sources } = surroundings
  try {
    if (isFlux) checkDefinition(declaration, surroundings)
    const tree = isFlux ? await sources.open(sourceRefOf(definition), fetch) : checkout
    const path = textAt(definition, 'spec', 'path') ?? './'
    const request: BuildRequest = {
      spec: isFlux ? withPatchesRevealed(shapingSpec(definition), workspace.vault) : undefined,
      path,
      decrypts: !isFlux || decrypts(definition),
      features,
    }
    const known = cached(collected, tree, () => new Map<string, Promise<Inputs>>())
    const key = toJsonText([flavour, request.spec ?? path, request.decrypts, { ...features }])
    const local = await cached(known, key, async () =>
      flavour === 'nmanifest' ? environmentInputs(tree, declaration.name) : collectInputs(tree, request),
    )
    return fetch && local.missingRemotes.size > 0
      ? await cached(known, `${key} remote`, () => collectWithRemotes(tree, request, workspace.network))
      : local
  } catch (error) {
    const failure = asFailure(error)
    return emptyInputs('kustomize', failure.message, failure)
  }
}

/** Why parts of a build were left out. */
export function gapFindings(inputs: Inputs): Finding[] {
  const remotes = [...inputs.missingRemotes].map(
    ([entry, failure]) => failure ?? unknowable('source-unknown', `The remote base ${entry} was not read.`),
  )
  return [...inputs.gaps.map((gap) => gap.reason), ...remotes].map((failure) => failure.finding)
}

/** A missing file or patch target proves nothing while a part of the input is unread. */
function explainedByGaps(build: Build, inputs: Inputs): Build {
  const isDoubtful = ({ code }: Finding): boolean =>
    code === 'build-failed' || (code === 'path-not-found' && inputs.gaps.length > 0)
  return isPartial(inputs) && build.failures.some(isDoubtful) ? { objects: [], failures: gapFindings(inputs) } : build
}

export async function evaluate(declaration: Declaration, surroundings: Surroundings, need: Need): Promise<Unit> {
  const { workspace, find } = surroundings
  const { definition, isFlux, features } = declaration
  const localInputs = await inputsOf(declaration, surroundings, false)
  const variables = resolveVariables(definition, find, workspace.variables, features, workspace.vault)
  const unit = { ...declaration, localInputs, inputs: localInputs, variables, build: undefined }
  const mayHaveChildren = isFlux && outlineOf(localInputs).mayDeclareKustomizations()
  if (need === undefined && !mayHaveChildren) return unit
  const built = async (inputs: Inputs): Promise<Unit & { build: Build }> => {
    const build = await workspace.builder.build(inputs, isFlux ? definition : undefined, variables)
    return { ...unit, inputs, build: isPartial(inputs) ? explainedByGaps(build, inputs) : build }
  }
  const fetched = async (): Promise<Unit> =>
    built(isPartial(localInputs) ? await inputsOf(declaration, surroundings, true) : localInputs)
  if (need === 'fetch') return fetched()
  const local = await built(localInputs)
  // Its children must be found, even at the price of a download.
  return mayHaveChildren && local.build.failures.length > 0 ? fetched() : local
}
