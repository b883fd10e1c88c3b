import {
  displayPath,
  emptyInputs,
  type Inputs,
  isPartial,
  type Role,
} from '../../kustomize/inputs.ts'
import { locateObject } from '../../kustomize/locate-object.ts'
import { readsOf } from '../../kustomize/walks.ts'
import { cached, once } from '../../lib/memo.ts'
import { asFailure, type Finding, uncheckedFinding } from '../../plan/finding.ts'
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

const readFiles = new WeakMap<Inputs, ReadFile[]>()
const renderings = new WeakMap<Build, Rendering>()

/** For a `catch`: inputs that stand for the failure to find any. */
export function failedInputs(error: unknown): Inputs {
  const failure = asFailure(error)
  return emptyInputs('kustomize', failure.message, failure)
}

export function filesOf(inputs: Inputs): ReadFile[] {
  return cached(readFiles, inputs, () =>
    readsOf(inputs).map(({ file, role }) => ({ file, role: ROLES[role] ?? 'other' })),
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
