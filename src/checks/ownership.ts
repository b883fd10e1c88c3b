import { posix } from 'node:path'
import type { Entry, SubjectFinding } from '../compare/entry.ts'
import { type Applier, sourceOf, whereIs } from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { groupBy } from '../lib/collections.ts'
import { idOf } from '../manifest/object.ts'
import { asExistingFault, type Finding, warning } from '../plan/finding.ts'
import type { Check } from './check.ts'

/** An object that several appliers declare. */
interface Conflict {
  entry: Entry
  owners: readonly Declared[]
  /** The owners that did not declare the object at the base. */
  newcomers: readonly Declared[]
  /** The file, if every owner builds the object from the same manifest. */
  file: string | undefined
}

const NAMED_OBJECTS = 3

function conflictOver(entry: Entry, state: ClusterState): Conflict[] {
  if (!entry.head || entry.head.applied.hook) return []
  const owners = state.owners('head', entry.destination, entry.ref)
  if (owners.length < 2) return []
  const former = state.owners('base', entry.destination, entry.ref).map((it) => it.applier.key)
  const [first, ...others] = owners.map(({ applied }) => applied.locate?.())
  const isOneManifest = others.every((it) => it?.file === first?.file && it?.line === first?.line)
  const newcomers = owners.filter(({ applier }) => !former.includes(applier.key))
  return [{ entry, owners, newcomers, file: isOneManifest ? first?.file : undefined }]
}

const ownerNames = ({ owners }: Conflict): string =>
  owners
    .map(({ applier }) => applier.name)
    .sort()
    .join(' and ')

const directoryOf = ({ kind, inputs }: Applier): string =>
  posix.normalize(kind.describe(inputs).path).replace(/\/$/, '')

/** The directory that all owners build, if they are Kustomizations of one source and one path. */
function sharedPath({ owners }: Conflict): string | undefined {
  const appliers = owners.map(({ applier }) => applier)
  const builds = new Set(appliers.map((applier) => `${sourceOf(applier)} ${directoryOf(applier)}`))
  const buildDirectories = appliers.every((applier) => sourceOf(applier) !== undefined)
  return builds.size === 1 && buildDirectories ? directoryOf(appliers[0] as Applier) : undefined
}

function commonDirectory(files: readonly string[]): string {
  const [first = [], ...others] = files.map((file) => file.split('/').slice(0, -1))
  const fork = first.findIndex((name, index) => others.some((names) => names[index] !== name))
  return (fork < 0 ? first : first.slice(0, fork)).join('/') || '.'
}

const atItsAge = (finding: Finding, { newcomers }: Conflict): Finding =>
  newcomers.length === 0 ? asExistingFault(finding) : finding

function findingAtObject(conflict: Conflict): SubjectFinding {
  const message = `${ownerNames(conflict)} each declare this object, and will overwrite each other.`
  const finding = warning('double-owner', message, { remedy: 'Declare it in one place.' })
  return { ...atItsAge(finding, conflict), subject: conflict.entry }
}

/** One finding for all the objects of a directory, at the applier that came last. */
function findingAtApplier(conflicts: Conflict[]): SubjectFinding {
  const conflict = conflicts[0] as Conflict
  const path = sharedPath(conflict)
  const cause = path
    ? `build the same directory, ${path}`
    : `include the same files in ${commonDirectory(conflicts.flatMap(({ file }) => file ?? []))}`
  const ids = conflicts.map(({ entry }) => idOf(entry.ref))
  const more = ids.length > NAMED_OBJECTS ? ` and ${ids.length - NAMED_OBJECTS} more` : ''
  const objects = ids.slice(0, NAMED_OBJECTS).join(', ') + more
  const { applier } = (conflict.newcomers.at(-1) ?? conflict.owners[0]) as Declared
  const finding = warning(
    'double-owner',
    `${ownerNames(conflict)} ${cause}, and will overwrite each other in ${objects}.`,
    {
      ...whereIs(applier, 'path:'),
      remedy:
        'Leave these files to one Kustomization. The other may prune the objects as it gives them up, so set spec.prune: false there in an earlier merge.',
    },
  )
  return atItsAge(finding, conflict)
}

/** Two appliers that declare one object overwrite each other, and either may delete it. */
export const ownership: Check = {
  run(state, { entries }) {
    const conflicts = entries.flatMap((entry) => conflictOver(entry, state))
    const byCause = groupBy(conflicts, (conflict) =>
      conflict.file || sharedPath(conflict)
        ? `${ownerNames(conflict)} ${conflict.newcomers.length > 0}`
        : conflict,
    )
    return [...byCause.values()].flatMap((alike) =>
      alike.length > 1 || alike.some(sharedPath)
        ? findingAtApplier(alike)
        : alike.map(findingAtObject),
    )
  },
}
