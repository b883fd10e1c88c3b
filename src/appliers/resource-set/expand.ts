import { cached } from '../../lib/memo.ts'
import type { FindObject, Reference } from '../../manifest/flux.ts'
import { type Json, listAt } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { asFailure } from '../../plan/finding.ts'
import { findBinary } from '../../programs/find.ts'
import type { Scope, Tools } from '../kind.ts'
import { type Completed, withDataOfOthers } from './copies.ts'
import { renderDocuments } from './documents.ts'
import { ExpansionFailure, type PositionedFinding } from './faults.ts'
import { combineInputs, type Exports, type InputSet } from './input-sets.ts'
import { selectObjects } from './objects.ts'
import { type Chosen, chooseProviders, exportsOf } from './providers.ts'
import type { TemplateEngine } from './template/run.ts'
import { templatesOf } from './templates.ts'

/** A ResourceSet's input sets, as far as they are known. */
export interface Collected {
  providers: Chosen[]
  sets: InputSet[]
  unknown: PositionedFinding[]
  failure?: PositionedFinding
}

/** A ResourceSet at one revision. */
export interface SetRevision {
  object: KubeObject
  scope: Scope
  collected: Collected
  /** What it reads of each other object, by id. */
  read: ReadonlyMap<string, Json>
}

export interface ExpandedSet {
  objects: Completed[]
  /** Why further objects may be missing. */
  unknown: PositionedFinding[]
  failure?: PositionedFinding | undefined
  /** The ConfigMaps and Secrets that its objects take data from. */
  references: Reference[]
}

const engines = new WeakMap<Tools, Promise<TemplateEngine>>()

const engineOf = (tools: Tools): Promise<TemplateEngine> =>
  cached(engines, tools, async () => ({
    helm: await findBinary('helm', tools.offline),
    printed: new Map(),
  }))

function toPositioned(error: unknown): PositionedFinding {
  return error instanceof ExpansionFailure ? error : { finding: asFailure(error).finding }
}

export async function collectInputs(
  resourceSet: KubeObject,
  scope: Scope,
  fetch: boolean,
): Promise<Collected> {
  let providers: Chosen[] = []
  try {
    providers = chooseProviders(resourceSet, scope)
    const results = await Promise.all(providers.map((chosen) => exportsOf(chosen, scope, fetch)))
    const known = results.map((result): Exports | undefined =>
      'sets' in result ? result : undefined,
    )
    return {
      providers,
      sets: combineInputs(resourceSet, known),
      unknown: results.filter((result) => 'finding' in result),
    }
  } catch (error) {
    return { providers, sets: [], unknown: [], failure: toPositioned(error) }
  }
}

/** The objects that the operator would apply for these inputs. */
export async function expand(
  resourceSet: KubeObject,
  { sets, unknown, failure }: Collected,
  scope: Scope,
): Promise<ExpandedSet> {
  const { vault } = scope.tools
  const references: Reference[] = []
  const find: FindObject = (reference) => {
    references.push(reference)
    return vault.hasTokens({ ...reference }) ? undefined : scope.findData(reference)
  }
  try {
    const templates = templatesOf(resourceSet)
    // Where providers give no set, the operator renders nothing, and so prunes everything.
    const rendersNothing = sets.length === 0 && listAt(resourceSet, 'spec', 'inputsFrom').length > 0
    if (failure || rendersNothing) return { objects: [], unknown, failure, references }
    const documents = await renderDocuments(templates, sets, {
      engine: await engineOf(scope.tools),
      vault,
    })
    const objects = withDataOfOthers(selectObjects(resourceSet, documents.rendered), find, vault)
    return { objects, unknown: [...unknown, ...documents.unknown], references }
  } catch (error) {
    return { objects: [], unknown, failure: toPositioned(error), references }
  }
}
