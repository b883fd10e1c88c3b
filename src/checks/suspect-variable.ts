import type { SubjectFinding } from '../compare/entry.ts'
import { documentsOf, textOf } from '../files/tree.ts'
import type { Applier } from '../fleet/applier.ts'
import { fileMentions } from '../fleet/mentions.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { uniqueBy } from '../lib/collections.ts'
import { nearestName } from '../lib/nearest-name.ts'
import type { Side } from '../lib/sides.ts'
import { namesIn, parseTemplate, SubstitutionError } from '../manifest/envsubst.ts'
import { variableRefsOf } from '../manifest/flux.ts'
import { toJsonText } from '../manifest/json.ts'
import { madeBy } from '../manifest/makers.ts'
import { idOf, isKubeObject } from '../manifest/object.ts'
import { warning } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { editsIn, hasError } from './edits.ts'
import { placedAt } from './place.ts'

const appliersAt = ({ appliers }: ClusterState, side: Side): Applier[] =>
  [...appliers.values()].flatMap((pair) => pair[side] ?? [])

/** Parses line by line, since a file may also hold objects that Flux does not substitute in. */
function usesVariable(text: string, name: string): boolean {
  return text.split('\n').some((line) => {
    try {
      return line.includes(name) && parseTemplate(line).flatMap(namesIn).includes(name)
    } catch (error) {
      if (error instanceof SubstitutionError) return false
      throw error
    }
  })
}

/**
 * Whether a source that cannot be read probably has the variable: the change brings the source in,
 * the base relies on the variable, or the source's maker names it.
 */
function isProbablyDefined(state: ClusterState, applier: Applier, name: string): boolean {
  const sources = applier.inputs.variables?.unknownSources.map((source) => source.name) ?? []
  if (sources.length === 0) return false
  const filesOf = (appliers: Applier[]) =>
    appliers
      .flatMap(({ inputs }) => (inputs.failures.length > 0 ? [] : inputs.files))
      .filter((file) => fileMentions(file, name))
  const reads = ({ object }: Applier, source: string): boolean =>
    variableRefsOf(object).some((each) => each.name === source)
  const sharing = appliersAt(state, 'base').filter((other) =>
    sources.some((source) => reads(other, source)),
  )
  const former = state.appliers.get(applier.key)?.base
  const isBroughtIn = (source: string): boolean =>
    !(former ? [former] : sharing).some((each) => reads(each, source))
  if (sources.some(isBroughtIn)) return true
  if (filesOf(sharing).some(({ file }) => usesVariable(textOf(file), name))) return true
  return filesOf(appliersAt(state, 'head'))
    .flatMap(({ file }) => documentsOf(file).filter(isKubeObject))
    .some((object) => sources.includes(madeBy(object).name) && toJsonText(object).includes(name))
}

function findingOf(state: ClusterState, declared: Declared, name: string): SubjectFinding {
  const { unknownSources = [], strict, values } = declared.applier.inputs.variables ?? {}
  const outcome =
    strict === 'off' || unknownSources.length === 0 ? 'replace it with nothing' : 'fail the build'
  const message =
    unknownSources.length > 0
      ? `\${${name}} is new, and no source that could be read defines it. Unless ` +
        `${unknownSources.map(idOf).join(' or ')} does, Flux will ${outcome}.`
      : `No source defines \${${name}}, so Flux will ${outcome}.`
  const meant = nearestName(name, values?.keys() ?? [])
  const hint = meant ? `Did you mean \${${meant}}? ` : ''
  const remedy = `${hint}If it is meant for a shell or the application, write $\${${name}}.`
  return placedAt(
    state,
    declared,
    warning('suspect-variable', message, { remedy }),
    [],
    `\${${name}`,
  )
}

export const suspectVariable: Check = {
  run(state, outcome) {
    const uses = editsIn(state).flatMap(({ pair, base, head }) => {
      const names = head.applied.unsetVariables ?? []
      if (names.length === 0 || hasError(outcome, head)) return []
      const former = [base, ...state.objectsOf(pair.base)].flatMap(
        (each) => each?.applied.unsetVariables ?? [],
      )
      return names.filter((name) => !former.includes(name)).map((name) => ({ head, name }))
    })
    return uniqueBy(uses, ({ head, name }) => `${head.applier.key} ${name}`)
      .filter(({ head, name }) => !isProbablyDefined(state, head.applier, name))
      .map(({ head, name }) => findingOf(state, head, name))
  },
}
