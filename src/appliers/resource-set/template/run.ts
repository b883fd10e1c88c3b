import { join } from 'node:path'
import * as z from 'zod/mini'
import { writeFiles } from '../../../files/disk.ts'
import { sha256 } from '../../../lib/hash.ts'
import { cached } from '../../../lib/memo.ts'
import type { Json, JsonMap } from '../../../manifest/json.ts'
import { LimitError } from '../../../system/errors.ts'
import { inMiB, LIMITS, processSeconds } from '../../../system/limits.ts'
import { run, withCore } from '../../../system/process.ts'
import { inBuildDirectory } from '../../../system/temp-dirs.ts'
import { AUTHOR_VARIABLE } from './expression.ts'
import { HELPERS, REPORT_MARK } from './functions.ts'
import { TemplateError } from './tokens.ts'
import { mainTemplate, type TranslatedAction, translate } from './translate.ts'
import { declareSets, toExpression } from './values.ts'

const Uses = z.record(
  z.string(),
  z.tuple([z.enum(['content', 'key', 'truth']), z.number(), z.string()]),
)
const Report = z.object({
  kind: z.enum(['fault', 'unsupported']),
  offset: z.number(),
  message: z.string(),
  uses: Uses,
})

/**
 * The values that steered one rendering: how each was used, by the action at which offset, and its
 * text.
 */
export type Uses = z.infer<typeof Uses>

export interface Job {
  templates: readonly string[]
  /** Undefined stands for no input set at all. */
  sets: readonly (JsonMap | undefined)[]
  /** The words in templates and sets that stand for hidden values. With any, uses are noted. */
  standIns: readonly string[]
}

export interface Output {
  text: string
  uses: Uses
}

export interface TemplateFailure {
  /** `syntax` fails with any input, `fault` with this one, and `unsupported` only here. */
  kind: 'syntax' | 'fault' | 'unsupported'
  message: string
  template?: number | undefined
  offset?: number | undefined
  set?: number | undefined
  /** Missing where Go itself stopped the template. */
  uses?: Uses | undefined
}

/** The outputs are by template, then by set. */
export type TemplateResult = { outputs: Output[][] } | { failure: TemplateFailure }

type PlacedLine = TranslatedAction & { template: number }

const TOO_MUCH = 'flux-plan-too-much-output'

type Printed = { items: string[] } | { error: string }

/** The helm of one run, with what it has printed. Most ResourceSets are alike at both revisions. */
export interface TemplateEngine {
  helm: string
  printed: Map<string, Promise<Printed>>
}

function runChart(
  { helm, printed }: TemplateEngine,
  main: string[],
  definitions = '',
): Promise<Printed> {
  return cached(printed, sha256(JSON.stringify([main, definitions])), () =>
    runHelm(helm, main, definitions),
  )
}

/**
 * `main` prints the items of a list, in base64, since Helm parses its output and deletes `<no
 * value>`.
 */
async function runHelm(helm: string, main: string[], definitions: string): Promise<Printed> {
  const seconds = Math.min(LIMITS.templateSeconds, processSeconds())
  const result = await inBuildDirectory((workspace) => {
    writeFiles(join(workspace, 'chart'), [
      ['Chart.yaml', 'apiVersion: v2\nname: chart\nversion: 1.0.0\n'],
      ['templates/_helpers.tpl', HELPERS + RENDER],
      ['templates/_translated.tpl', definitions],
      ['templates/main.yaml', `items:${main.join('\n')}\n`],
    ])
    return withCore(() =>
      run(helm, ['template', 'chart', './chart'], {
        cwd: workspace,
        env: { HOME: workspace, TZ: 'UTC', GOMAXPROCS: '1' },
        memoryBytes: LIMITS.templateMemoryBytes,
        seconds,
      }),
    )
  }).catch((error: unknown) => {
    throw error instanceof LimitError ? tooLarge(seconds) : error
  })
  if (result.stderr.includes(`): ${TOO_MUCH}`)) throw tooLarge(seconds)
  if (!result.ok) return { error: result.stderr }
  const encoded = result.stdout.toString().match(/(?<=^- ")[^"]*/gm) ?? []
  return { items: encoded.map((item) => Buffer.from(item, 'base64').toString()) }
}

function tooLarge(seconds: number): LimitError {
  return new LimitError(
    `Its templates need more than ${seconds} s, ${inMiB(LIMITS.templateMemoryBytes)} of memory or ${inMiB(LIMITS.templateOutputBytes)} of output. Look for a runaway loop, or split the ResourceSet.`,
  )
}

const printItem = (expression: string): string =>
  `{{print "\\n- " (${expression} | b64enc | quote)}}`

/**
 * Takes a template's name, an input set and what all renderings share. Prints the output, and what
 * steered it.
 */
const RENDER = [
  '{{define "render"}}{{$shared := last .}}',
  '{{$run := dict "inputs" (index . 1) "standIns" $shared.standIns "uses" (dict)}}',
  '{{$text := include (first .) (list $run nil)}}',
  '{{$_ := set $shared "bytes" (add $shared.bytes (len $text))}}',
  `{{if gt $shared.bytes ${LIMITS.templateOutputBytes}}}{{fail "${TOO_MUCH}"}}{{end}}`,
  printItem('$text'),
  printItem('toJson $run.uses'),
  '{{end}}',
].join('')

function causeIn(stderr: string): string {
  const text = stderr.replace(/Use --debug flag.*/s, '')
  return text
    .replace(/^.*(executing "[^\n]*? at <[^\n]*?>:|parse error at \(\S+\):|Error:)/s, '')
    .replaceAll(AUTHOR_VARIABLE, '$')
    .replace(/template "\d+\//, 'template "')
    .replace(/\s+/g, ' ')
    .trim()
    .slice(0, 500)
}

function failureIn(stderr: string, lines: PlacedLine[], setCount: number): TemplateFailure {
  const lastLineOf = (file: RegExp): number => Number([...stderr.matchAll(file)].at(-1)?.[1])
  const line = lines[lastLineOf(/templates\/_translated\.tpl:(\d+)/g) - 1]
  const message = causeIn(stderr)
  if (line && /^Error: parse error/m.test(stderr))
    return { kind: 'syntax', message, template: line.template, offset: line.offset }
  // The first line of the main file declares the sets.
  const rendering = lastLineOf(/templates\/main\.yaml:(\d+)/g) - 2
  const place =
    rendering >= 0
      ? { template: Math.floor(rendering / setCount), set: rendering % setCount }
      : undefined
  const report = new RegExp(`: ${REPORT_MARK}([\\w+/=]+)$`, 'm').exec(stderr)?.[1]
  if (place && report && /^Error: execution error at/m.test(stderr))
    return { ...place, ...Report.parse(JSON.parse(Buffer.from(report, 'base64').toString())) }
  if (place && line) return { kind: 'fault', message, ...place, offset: line.offset }
  return { kind: 'unsupported', message: `helm fails with "${message}"`, ...place }
}

/**
 * Renders each template once for each set, in the operator's order. As there, one failure ends it
 * all.
 */
export async function runTemplates(
  engine: TemplateEngine,
  { templates, sets, standIns }: Job,
): Promise<TemplateResult> {
  const translated: PlacedLine[][] = []
  for (const [template, text] of templates.entries()) {
    try {
      translated.push(
        translate(text, String(template), standIns.length > 0).map((line) => ({
          ...line,
          template,
        })),
      )
    } catch (error) {
      if (!(error instanceof TemplateError)) throw error
      return { failure: { kind: 'syntax', message: error.message, template, offset: error.offset } }
    }
  }
  const lines = translated.flat()
  const main = [
    `${declareSets(sets)}{{$shared := ${toExpression({ standIns: standIns.join('|'), bytes: 0 })}}}`,
    ...templates.flatMap((_, template) =>
      sets.map(
        (_, set) =>
          `{{include "render" (list ${mainTemplate(String(template))} (index $sets ${set}) $shared)}}`,
      ),
    ),
  ]
  const outcome = await runChart(
    engine,
    main,
    lines.map(({ action }) => `{{${action} -}}\n`).join(''),
  )
  if ('error' in outcome) return { failure: failureIn(outcome.error, lines, sets.length) }
  const outputAt = (index: number): Output => ({
    text: outcome.items[2 * index] ?? '',
    uses: Uses.parse(JSON.parse(outcome.items[2 * index + 1] ?? '')),
  })
  return {
    outputs: templates.map((_, template) =>
      sets.map((_, set) => outputAt(template * sets.length + set)),
    ),
  }
}

/**
 * Values as the operator writes them out before it renders them. Helm has the same YAML library.
 */
export async function writeAsYaml(
  engine: TemplateEngine,
  values: readonly Json[],
): Promise<string[]> {
  if (values.length === 0) return []
  const outcome = await runChart(
    engine,
    values.map((value) => printItem(`toYaml ${toExpression(value)}`)),
  )
  if ('error' in outcome)
    throw new LimitError('helm cannot write its resources out as YAML. Make them smaller.')
  return outcome.items.map((text) => `${text}\n`)
}
