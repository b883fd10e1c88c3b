import { posix } from 'node:path'
import { readableText } from '../../files/readable-text.ts'
import { displayPath, type Inputs } from '../../kustomize/inputs.ts'
import { checkCount } from '../../kustomize/limits.ts'
import { locateObject, toSource } from '../../kustomize/locate-object.ts'
import { keepsOrigins, ORIGIN } from '../../kustomize/run.ts'
import { type FindSecretFields, secretFieldFinder } from '../../kustomize/secret-fields.ts'
import { cached } from '../../lib/memo.ts'
import { decrypts, ownerLabels, settingsOf, withCommonMetadata } from '../../manifest/flux.ts'
import {
  at,
  type Json,
  mapAt,
  mapScalars,
  type Pointer,
  textAt,
  withValue,
} from '../../manifest/json.ts'
import { nonTextMetadata } from '../../manifest/metadata-types.ts'
import {
  flattenLists,
  groupOf,
  idOf,
  isKubeObject,
  type KubeObject,
  keyOf,
  missingIdentityField,
  namespaceOf,
  refOf,
  withMetadata,
  withoutMetadata,
} from '../../manifest/object.ts'
import { parseYaml, tryParseYaml, YamlError, YamlLimitError } from '../../manifest/yaml.ts'
import { asFailure, Failure, type Finding, failed } from '../../plan/finding.ts'
import { type Decryption, type Sealed, seal } from '../../secrets/conceal.ts'
import { concealFields, type StandInBuild } from '../../secrets/copies.ts'
import { concealStrayKeys } from '../../secrets/env-files.ts'
import { concealCutOffKeys } from '../../secrets/keys.ts'
import type { Vault } from '../../secrets/vault.ts'
import {
  blankedFault,
  type SubstitutionFault,
  substitutionFault,
  UNKNOWN_SYNTAX,
  unsetVariablesIn,
} from './substitution-faults.ts'
import { substitute, type Variables } from './variables.ts'

/** An object as Flux would apply it, with tokens in place of its secrets. */
export interface BuiltObject extends Sealed {
  /** The workspace path of the file that declares or generates it. */
  origin?: string | undefined
  /** For nmanifest: the line of the config in `origin`, and the template's workspace path. */
  generatedBy?: { line: number; template: string }
  /** The variables that it needs and that have neither a value nor a default. */
  unsetVariables?: string[] | undefined
  /** The labels and annotations to which the build gives values that are no strings. */
  nonTextMetadata?: readonly Pointer[] | undefined
}

export interface Build {
  objects: BuiltObject[]
  /** Any of these means that Flux applies nothing, or that the result is unknown. */
  failures: Finding[]
  warnings?: Finding[]
}

export interface Finishing {
  inputs: Inputs
  /** The Flux Kustomization, if there is one. */
  owner: KubeObject | undefined
  variables: Variables
  vault: Vault
  /** Each document and origin of the output by its text. Most are the same at both revisions. */
  parsed: Map<string, Json>
  /** See `Kustomize.buildWithStandIns`. */
  withStandIns?: StandInBuild | undefined
}

function originOf(document: Json, { inputs, parsed }: Finishing): string | undefined {
  const text = textAt(document, 'metadata', 'annotations', ORIGIN) ?? ''
  const origin = cached(parsed, text, () => tryParseYaml(text)[0] ?? null)
  const path = at(origin, 'path') ?? at(origin, 'configuredIn')
  return path === undefined ? undefined : posix.join(inputs.root, String(path))
}

/** A replacement that copies all annotations copies the origin with them. */
function withoutOrigins(object: KubeObject, inputs: Inputs): KubeObject {
  const stripped = withoutMetadata(object, 'annotations', ORIGIN)
  if (inputs.traits.replacements.length === 0) return stripped
  const copies: Pointer[] = []
  mapScalars(stripped, (value, pointer) => {
    if (pointer.at(-1) === ORIGIN) copies.push(pointer)
    return value
  })
  return copies.reduce((result, pointer) => withValue(result, pointer, undefined), stripped)
}

function decryptionOf(inputs: Inputs, owner: KubeObject | undefined): Decryption {
  // Without a Flux Kustomization, nothing says that the files are not decrypted.
  if (!owner) return 'anywhere'
  return decrypts(owner) ? (inputs.traits.decryptsFiles ? 'anywhere' : 'documents') : 'nowhere'
}

function finishDocument(
  text: string,
  finishing: Finishing,
  findSecretFields: FindSecretFields,
): BuiltObject[] {
  const { inputs, owner, variables, vault } = finishing
  const parsed = cached(finishing.parsed, text, () => parseOutput(text, inputs))
  const origin = originOf(parsed, finishing)
  const declared = {
    ...mapAt(parsed),
    kind: textAt(parsed, 'kind') ?? '',
    metadata: { ...mapAt(parsed, 'metadata'), name: textAt(parsed, 'metadata', 'name') ?? '' },
  } as KubeObject
  const fault = (code: Finding['code'], { message, remedy, hint }: SubstitutionFault): Failure => {
    const source = toSource(locateObject(inputs.files.get(origin ?? '')?.file, declared), hint)
    return failed(code, message, {
      id: idOf({
        kind: declared.kind,
        namespace: namespaceOf(declared),
        name: declared.metadata.name,
      }),
      remedy,
      source,
    })
  }
  const checked = (document: Json): KubeObject => {
    if (isKubeObject(document)) return document
    throw fault('invalid-manifest', {
      message: `An object in ${displayPath(inputs, origin ?? inputs.root)} has no ${missingIdentityField(document)}.`,
      remedy: 'Add it, or check its spelling.',
    })
  }
  let documents: Json[] = [checked(parsed)]
  let unsetVariables: string[] | undefined
  const blanked = (): string[] =>
    variables.unknownSources.length > 0 ? [] : (unsetVariables ?? [])
  if (
    variables.active &&
    text.includes('$') &&
    !settingsOf(parsed, 'substitute').includes('disabled')
  ) {
    let substituted = ''
    try {
      substituted = substitute(text, variables, vault)
      unsetVariables = unsetVariablesIn(text, declared, variables)
      if (substituted !== text) documents = parseYaml(substituted, { lastKeyWins: true })
    } catch (error) {
      const faultyLine =
        error instanceof YamlError && error.line
          ? substituted.split('\n')[error.line - 1]
          : undefined
      if (vault.entriesIn(faultyLine).some(({ value }) => value === undefined))
        throw new Failure({ ...fault('unknown-value', UNKNOWN_SYNTAX).finding, level: 'unchecked' })
      if (error instanceof YamlError && blanked().length > 0)
        throw fault('substitution-failed', blankedFault(blanked()))
      throw fault('substitution-failed', substitutionFault(error, declared, variables))
    }
    if (blanked().length > 0 && !flattenLists(documents).every(isKubeObject))
      throw fault('substitution-failed', blankedFault(blanked()))
  }
  const secretFields = findSecretFields(parsed, origin)
  const source = (): string =>
    [
      readableText(inputs.files.get(origin ?? '')?.file),
      ...inputs.traits.patches.map((patch) => patch.text),
    ].join('\n')
  return flattenLists(documents)
    .map(checked)
    .filter((object) => groupOf(object.apiVersion) !== 'kustomize.config.k8s.io')
    .map((object) => {
      const bare = keepsOrigins(inputs) ? object : withoutOrigins(object, inputs)
      const sealed = seal(
        concealCutOffKeys(bare, source, vault),
        vault,
        decryptionOf(inputs, owner),
      )
      const hidden = concealFields(
        concealStrayKeys(sealed.object, inputs.traits.strayKeys, vault),
        secretFields,
        vault,
      )
      return {
        ...sealed,
        object: owner
          ? withCommonMetadata(withMetadata(hidden, 'labels', ownerLabels(owner)), owner)
          : hidden,
        origin,
        unsetVariables,
        nonTextMetadata: nonTextMetadata(hidden),
      }
    })
}

function parseOutput(text: string, inputs: Inputs): Json {
  try {
    return parseYaml(text, { lastKeyWins: true })[0] ?? null
  } catch (error) {
    if (!(error instanceof YamlError)) throw error
    const path = [...inputs.files.keys()].find((each) =>
      text.includes(`: ${posix.relative(inputs.root, each)}\n`),
    )
    const file = path === undefined ? 'the build' : displayPath(inputs, path)
    throw failed(
      error instanceof YamlLimitError ? 'limit-exceeded' : 'invalid-yaml',
      `An object from ${file} is refused: ${error.message}.`,
      { remedy: 'Simplify it.' },
    )
  }
}

/**
 * What the controller does with kustomize's output: check, decrypt, substitute and label each
 * object.
 */
export function finishBuild(documents: string[], finishing: Finishing): Build {
  checkCount(documents.length)
  const objects = new Map<string, BuiltObject>()
  const failures: Finding[] = []
  const findSecretFields = secretFieldFinder(finishing.inputs, finishing.withStandIns)
  for (const text of documents) {
    try {
      for (const built of finishDocument(text, finishing, findSecretFields)) {
        const ref = refOf(built.object)
        if (objects.has(keyOf(ref))) {
          const source = toSource(
            locateObject(finishing.inputs.files.get(built.origin ?? '')?.file, built.object),
          )
          throw failed('build-failed', 'The build yields this object twice.', {
            remedy: 'Give each its own name.',
            id: idOf(ref),
            source,
          })
        }
        objects.set(keyOf(ref), built)
      }
    } catch (error) {
      failures.push(asFailure(error).finding)
    }
  }
  return { objects: [...objects.values()], failures }
}
