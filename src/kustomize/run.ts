import { join, posix } from 'node:path'
import { writeFiles } from '../files/disk.ts'
import { memoryTree } from '../files/tree.ts'
import { once } from '../lib/memo.ts'
import { type Json, type JsonMap, textsAt } from '../manifest/json.ts'
import { isKubeObject, type KubeObject, withoutMetadata } from '../manifest/object.ts'
import { splitDocuments, toFlowYaml, tryParseYaml } from '../manifest/yaml.ts'
import { type Finding, warning } from '../plan/finding.ts'
import { findBinary, findOnPath } from '../programs/find.ts'
import { run, withCore } from '../system/process.ts'
import { inBuildDirectory } from '../system/temp-dirs.ts'
import { collectInputs } from './collect-inputs.ts'
import { featuresOf } from './controller-settings.ts'
import { needsNoSchema } from './empty-schema.ts'
import { checkLimits, diagnose } from './errors.ts'
import type { Inputs } from './inputs.ts'
import { KUSTOMIZATION_NAMES } from './kustomization-file.ts'

export const ORIGIN = 'config.kubernetes.io/origin'

const EMPTY_SCHEMA = '.empty-openapi.json'
// A build is one short thread, so it gains nothing from a parallel or eager garbage collector.
const GO_RUNTIME = { GOGC: '400', GOMAXPROCS: '1' }

export function keepsOrigins(inputs: Inputs): boolean {
  return textsAt(inputs.kustomization, 'buildMetadata').includes('originAnnotations')
}

/** Runs the real kustomize on a temporary copy that holds a build's inputs and nothing else. */
export class Kustomize {
  readonly warnings: Finding[] = []
  readonly #command: () => Promise<[program: string, verb: string]>
  readonly #useShortcuts: boolean

  constructor(offline: boolean, useShortcuts = true) {
    this.#useShortcuts = useShortcuts
    this.#command = once(async (): Promise<[string, string]> => {
      try {
        return [await findBinary('kustomize', offline), 'build']
      } catch (error) {
        const kubectl = findOnPath('kubectl')
        if (!kubectl) throw error
        const message =
          'kustomize is not available, so "kubectl kustomize" built this plan. It may be older than the one in Flux. Install kustomize 5.8.1.'
        this.warnings.push(warning('kubectl-fallback', message))
        return [kubectl, 'kustomize']
      }
    })
  }

  #workspaceFiles(inputs: Inputs): [string, Buffer | string][] {
    const files = new Map(
      [...inputs.files].map(([path, { file, rewritten }]) => [path, rewritten ?? file?.read() ?? '']),
    )
    const buildMetadata = [...new Set([...textsAt(inputs.kustomization, 'buildMetadata'), 'originAnnotations'])]
    const root: JsonMap = { ...inputs.kustomization, buildMetadata }
    if (this.#useShortcuts && needsNoSchema(inputs)) {
      files.set(posix.join(inputs.root, EMPTY_SCHEMA), '{"definitions":{}}')
      root.openapi = { path: EMPTY_SCHEMA }
    }
    const rootFile = KUSTOMIZATION_NAMES.map((name) => posix.join(inputs.root, name)).find((path) => files.has(path))
    return [...files.set(rootFile as string, toFlowYaml(root))]
  }

  /** The raw documents of the output, each with an origin annotation. */
  async build(inputs: Inputs): Promise<string[]> {
    const [program, verb] = await this.#command()
    return withCore(() =>
      inBuildDirectory(async (workspace) => {
        checkLimits(inputs)
        writeFiles(workspace, this.#workspaceFiles(inputs))
        const args = [verb, '--load-restrictor=LoadRestrictionsNone', join(workspace, inputs.root)]
        const result = await run(program, args, { cwd: workspace, env: { ...GO_RUNTIME, HOME: workspace } })
        if (!result.ok) throw diagnose(inputs, result.stderr, workspace)
        return splitDocuments(result.stdout.toString())
      }),
    )
  }

  /** Applies patches and images to objects that are already in memory. */
  async transform(objects: Json[], transformers: JsonMap): Promise<KubeObject[]> {
    const tree = memoryTree([
      ['objects.yaml', Buffer.from(objects.map(toFlowYaml).join('\n---\n'))],
      ['kustomization.yaml', Buffer.from('resources: [objects.yaml]')],
    ])
    const documents = await this.build(
      collectInputs(tree, { spec: transformers, path: '', decrypts: false, features: featuresOf(undefined) }),
    )
    return documents
      .flatMap(tryParseYaml)
      .filter(isKubeObject)
      .map((object) => withoutMetadata(object, 'annotations', ORIGIN))
  }
}
