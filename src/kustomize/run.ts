import { join, posix } from 'node:path'
import { writeFiles } from '../files/disk.ts'
import { memoryTree } from '../files/tree.ts'
import { cached, once } from '../lib/memo.ts'
import { type Json, type JsonMap, mapAt, textsAt } from '../manifest/json.ts'
import { isKubeObject, type KubeObject, withoutMetadata } from '../manifest/object.ts'
import { splitDocuments, toFlowYaml, tryParseYaml } from '../manifest/yaml.ts'
import { type Finding, warning } from '../plan/finding.ts'
import { findBinary, findInstalled } from '../programs/find.ts'
import { cachedOutput } from '../programs/output-cache.ts'
import type { StandInBuild } from '../secrets/copies.ts'
import { maskStandIns } from '../secrets/stand-in.ts'
import { run, withCore } from '../system/process.ts'
import { takesShortcuts } from '../system/shortcuts.ts'
import { inBuildDirectory } from '../system/temp-dirs.ts'
import { buildKey, folderForBuild, type WorkspaceFiles } from './build-cache.ts'
import { collectInputs } from './collect-inputs.ts'
import { featuresOf } from './controller-settings.ts'
import { needsNoSchema } from './empty-schema.ts'
import { buildFailure, checkLimits, faultInInputs } from './errors.ts'
import type { Inputs } from './inputs.ts'
import { KUSTOMIZATION_NAMES } from './kustomization-file.ts'
import { isSameError, mayCopySecrets, standInsFor } from './stand-ins.ts'

export const ORIGIN = 'config.kubernetes.io/origin'

const EMPTY_SCHEMA = '.empty-openapi.json'
// A build is one short thread, so it gains nothing from a parallel or eager garbage collector.
const GO_RUNTIME = { GOGC: '400', GOMAXPROCS: '1' }

type BuildOutput = string | { error: string }

const errorOf = (output: BuildOutput): string | undefined =>
  typeof output === 'string' ? undefined : output.error

export function keepsOrigins(inputs: Inputs): boolean {
  return textsAt(inputs.kustomization, 'buildMetadata').includes('originAnnotations')
}

/** Runs the real kustomize on a temporary copy that holds a build's inputs and nothing else. */
export class Kustomize {
  readonly warnings: Finding[] = []
  readonly #command: () => Promise<[program: string, verb: string]>
  readonly #useShortcuts: boolean
  readonly #standInBuilds = new Map<string, Promise<StandInBuild | undefined>>()

  constructor(offline: boolean, useShortcuts = takesShortcuts()) {
    this.#useShortcuts = useShortcuts
    this.#command = once(async (): Promise<[string, string]> => {
      try {
        return [await findBinary('kustomize', offline), 'build']
      } catch (error) {
        const kubectl = await findInstalled('kubectl')
        if (!kubectl) throw error
        const message =
          'kustomize is not available, so "kubectl kustomize" built this plan. It may be older than the one in Flux. Install kustomize 5.8.1.'
        this.warnings.push(warning('kubectl-fallback', message))
        return [kubectl, 'kustomize']
      }
    })
  }

  /**
   * Undefined where builds must not be kept, since no release of kustomize is known to make them.
   */
  readonly #version = once(async (): Promise<string | undefined> => {
    const [program, verb] = await this.#command()
    if (verb !== 'build' || !this.#useShortcuts) return undefined
    const version = (await run(program, ['version'], { cwd: '/' })).stdout.toString()
    return /v\d+\.\d+\.\d+/.test(version) ? version : undefined
  })

  #workspaceFiles(inputs: Inputs, replaced?: ReadonlyMap<string, string>): WorkspaceFiles {
    const files = new Map(
      [...inputs.files].map(([path, { file, rewritten }]) => [
        path,
        replaced?.get(path) ?? rewritten ?? file?.read() ?? '',
      ]),
    )
    const rootFile = KUSTOMIZATION_NAMES.map((name) => posix.join(inputs.root, name)).find((path) =>
      files.has(path),
    ) as string
    const replacedRoot = replaced?.get(rootFile)
    const kustomization = replacedRoot ? mapAt(tryParseYaml(replacedRoot)[0]) : inputs.kustomization
    const buildMetadata = [
      ...new Set([...textsAt(inputs.kustomization, 'buildMetadata'), 'originAnnotations']),
    ]
    const root: JsonMap = { ...kustomization, buildMetadata }
    if (this.#useShortcuts && needsNoSchema(inputs)) {
      files.set(posix.join(inputs.root, EMPTY_SCHEMA), '{"definitions":{}}')
      root.openapi = { path: EMPTY_SCHEMA }
    }
    return [...files.set(rootFile, toFlowYaml(root))]
  }

  async #run(inputs: Inputs, files: WorkspaceFiles): Promise<BuildOutput> {
    const [program, verb] = await this.#command()
    return withCore(() =>
      inBuildDirectory(async (workspace) => {
        writeFiles(workspace, files)
        const args = [verb, '--load-restrictor=LoadRestrictionsNone', join(workspace, inputs.root)]
        const result = await run(program, args, {
          cwd: workspace,
          env: { ...GO_RUNTIME, HOME: workspace },
        })
        if (result.ok) return result.stdout.toString()
        return { error: result.stderr.replaceAll(`${workspace}/`, '') }
      }),
    )
  }

  /**
   * Kustomize quotes its input, so an error is taken from a run that saw no secret, and only if it
   * is the same error.
   */
  async #quotableError(inputs: Inputs, error: string): Promise<string | undefined> {
    const { files } = standInsFor(inputs)
    if (files?.size === 0) return error
    const repeated = files && errorOf(await this.#run(inputs, this.#workspaceFiles(inputs, files)))
    return repeated !== undefined && isSameError(error, repeated)
      ? maskStandIns(repeated)
      : undefined
  }

  /** The raw documents of the output, each with an origin annotation. */
  async build(inputs: Inputs): Promise<string[]> {
    checkLimits(inputs)
    const version = await this.#version()
    const files = this.#workspaceFiles(inputs)
    const runBuild = (): Promise<BuildOutput> => this.#run(inputs, files)
    const output = await (version
      ? cachedOutput(buildKey(version, inputs.root, files), runBuild, (text) =>
          folderForBuild(inputs, text),
        )
      : runBuild())
    if (typeof output === 'string') return splitDocuments(output)
    const { error } = output
    throw (
      faultInInputs(inputs) ?? buildFailure(inputs, error, await this.#quotableError(inputs, error))
    )
  }

  /**
   * Builds again with a stand-in for every secret, if the build may copy one. What then differs is
   * a copy.
   */
  async buildWithStandIns(inputs: Inputs): Promise<StandInBuild | undefined> {
    if (!mayCopySecrets(inputs)) return undefined
    return cached(this.#standInBuilds, inputs.key, async () => {
      const { files, secrets } = standInsFor(inputs)
      if (files?.size === 0) return undefined
      const output = files && (await this.#run(inputs, this.#workspaceFiles(inputs, files)))
      return { secrets, documents: typeof output === 'string' ? splitDocuments(output) : undefined }
    })
  }

  /** Applies patches and images to objects that are already in memory. */
  async transform(objects: Json[], transformers: JsonMap): Promise<KubeObject[]> {
    const tree = memoryTree([
      ['objects.yaml', Buffer.from(objects.map(toFlowYaml).join('\n---\n'))],
      ['kustomization.yaml', Buffer.from('resources: [objects.yaml]')],
    ])
    const documents = await this.build(
      collectInputs(tree, {
        spec: transformers,
        path: '',
        decrypts: false,
        features: featuresOf(undefined),
      }),
    )
    return documents
      .flatMap(tryParseYaml)
      .filter(isKubeObject)
      .map((object) => withoutMetadata(object, 'annotations', ORIGIN))
  }
}
