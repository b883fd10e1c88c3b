import type { FileTree, TreeFile } from '../../files/tree.ts'
import { type BuildRequest, collectInputs } from '../../kustomize/collect-inputs.ts'
import {
  displayPath,
  emptyInputs,
  type InputFile,
  type Inputs,
  isPartial,
  type Role,
  SOURCE_MOUNT,
} from '../../kustomize/inputs.ts'
import { locateObject } from '../../kustomize/locate-object.ts'
import { collectWithRemotes } from '../../kustomize/remote-bases.ts'
import { sha256 } from '../../lib/hash.ts'
import { cached, once } from '../../lib/memo.ts'
import { type JsonMap, toJsonText } from '../../manifest/json.ts'
import { asFailure, type Finding, uncheckedFinding } from '../../plan/finding.ts'
import type { Network } from '../../sources/remote/network.ts'
import { takesShortcuts } from '../../system/shortcuts.ts'
import type { AppliedObject } from '../applied-object.ts'
import type { ReadFile, Rendering } from '../kind.ts'
import type { Build, BuiltObject } from './post-build.ts'

// What Kustomizations, overlays and nmanifest environments share: a build from a set of files.

const NAMED_FILES = 5
const ROLES: Partial<Record<Role, ReadFile['role']>> = {
  resource: 'manifest',
  patch: 'patch',
  kustomization: 'kustomization',
}

const collected = new WeakMap<FileTree, Map<string, Promise<Inputs>>>()
const specKeys = new WeakMap<JsonMap, string>()
const readFiles = new WeakMap<Inputs, ReadFile[]>()
const renderings = new WeakMap<Build, Rendering>()

type Walks = Map<string, Inputs>

const walksOfTrees = new WeakMap<FileTree, Walks>()
/** A file is one object in all trees of a run that have it, so these end with the run. */
const layoutsByFirstFile = new WeakMap<TreeFile | FileTree, Map<string, Walks>>()

/** The walks of all trees that differ from this one only in the content of later files. */
function walksLike(tree: FileTree): Walks {
  return cached(walksOfTrees, tree, () => {
    const [first = tree] = tree.files.values()
    const layouts = cached(layoutsByFirstFile, first, () => new Map<string, Walks>())
    const layout = JSON.stringify([[...tree.files.keys()], tree.directories])
    return cached(layouts, layout, (): Walks => new Map())
  })
}

/** Most walks meet no edited file, and so serve both revisions. */
function walk(tree: FileTree, request: BuildRequest, key: string): Inputs {
  if (!takesShortcuts() || tree.gaps.length > 0) return collectInputs(tree, request)
  const other = walksLike(tree).get(key)
  const isSame = ([path, { file }]: [string, InputFile]): boolean =>
    tree.files.get(path.slice(SOURCE_MOUNT.length + 1)) === file
  if (other && !other.failure && [...other.files].every(isSame)) return other
  const inputs = collectInputs(tree, request)
  walksLike(tree).set(key, inputs)
  return inputs
}

/** What kustomize will read. With a network, remote bases are fetched. */
export async function inputsIn(
  tree: FileTree,
  request: BuildRequest,
  network?: Network,
): Promise<Inputs> {
  const known = cached(collected, tree, () => new Map<string, Promise<Inputs>>())
  const { spec, path, decrypts, features } = request
  const specKey = spec ? cached(specKeys, spec, () => sha256(toJsonText(spec))) : path
  const key = toJsonText([specKey, decrypts, { ...features }])
  const local = await cached(known, key, async () => walk(tree, request, key))
  if (!network || local.missingRemotes.size === 0) return local
  return cached(known, `${key} remote`, () => collectWithRemotes(tree, request, network))
}

/** For a `catch`: inputs that stand for the failure to find any. */
export function failedInputs(error: unknown): Inputs {
  const failure = asFailure(error)
  return emptyInputs('kustomize', failure.message, failure)
}

export function filesOf(inputs: Inputs): ReadFile[] {
  return cached(readFiles, inputs, () =>
    [...inputs.files.values()].flatMap(({ file, role }) =>
      file ? [{ file, role: ROLES[role] ?? 'other' }] : [],
    ),
  )
}

/** A missing file proves nothing while a part of the source is unread. */
export function failuresOf({ gaps, failure }: Inputs): Finding[] {
  return failure && gaps.length === 0 ? [failure.finding] : []
}

export function fileReasons(base: Inputs, head: Inputs): string[] {
  if (base.key === head.key) return []
  const paths = [...new Set([...base.files.keys(), ...head.files.keys()])].filter(
    (path) => base.files.get(path)?.file?.id !== head.files.get(path)?.file?.id,
  )
  const reasons = paths.sort().map((path) => {
    if (!head.files.get(path)?.file) return `${displayPath(base, path)} is no longer read`
    return `${displayPath(head, path)} ${base.files.get(path)?.file ? 'changed' : 'is newly read'}`
  })
  if (reasons.length <= NAMED_FILES) return reasons
  return [...reasons.slice(0, NAMED_FILES), `${reasons.length - NAMED_FILES} more files changed`]
}

function whyLeftOut(inputs: Inputs): Finding[] {
  const remotes = [...inputs.missingRemotes].map(
    ([entry, failure]) =>
      failure?.finding ??
      uncheckedFinding('source-unknown', `The remote base ${entry} was not read.`),
  )
  return [...inputs.gaps.map(({ reason }) => reason.finding), ...remotes]
}

function toApplied(built: BuiltObject, inputs: Inputs): AppliedObject {
  const { object, origin = '', generatedBy } = built
  const file = inputs.files.get(origin)?.file
  return {
    ...built,
    template: generatedBy && displayPath(inputs, generatedBy.template),
    locate: once(() =>
      generatedBy && file?.repoPath
        ? { file: file.repoPath, line: generatedBy.line }
        : locateObject(file, object),
    ),
  }
}

function toRendering(key: string, inputs: Inputs, build: Build): Rendering {
  const unread = whyLeftOut(inputs)
  // A missing file or patch target may be in the part that was left out.
  const isDoubtful = ({ code }: Finding): boolean =>
    code === 'build-failed' || (code === 'path-not-found' && inputs.gaps.length > 0)
  if (isPartial(inputs) && build.failures.some(isDoubtful))
    return { key, objects: [], failures: unread, findings: [], unread }
  const objects = build.objects.map((built) => toApplied(built, inputs))
  return { key, objects, failures: build.failures, findings: build.warnings ?? [], unread }
}

/** Equal builds give the very same rendering, unless they differ in why a part was left out. */
export function renderingOf(key: string, inputs: Inputs, build: Build): Rendering {
  if (isPartial(inputs)) return toRendering(key, inputs, build)
  return cached(renderings, build, () => toRendering(key, inputs, build))
}
