import { readFileSync } from 'node:fs'
import { Environment, initSync } from 'minijinja-js/dist/web/minijinja_js.js'
import { cached } from '../../lib/memo.ts'
import { isMap, type Json, type JsonMap } from '../../manifest/json.ts'
import { messageOf } from '../../system/errors.ts'
import { inMiB, LIMITS } from '../../system/limits.ts'
import { toEngineDialect } from './jinja-dialect.ts'
import { pythonFilters, type Value } from './python-filters.ts'

export interface TemplateJob {
  /** Each set's templates, as name and text, in rendering order. */
  sets: Record<string, [string, string][]>
  renders: { set: string; parameters: JsonMap }[]
}

export interface WorkerReply {
  outputs: [template: string, text: string][]
  error?: { template: string; message: string; line: number | undefined; isLimit: boolean }
}

const writtenOrders = new Map<string, string[]>()
const keySet = (keys: Iterable<Value>): string => JSON.stringify([...keys].map(String).sort())

function noteKeyOrders(value: Json | undefined): void {
  if (isMap(value)) cached(writtenOrders, keySet(Object.keys(value)), () => Object.keys(value))
  if (isMap(value) || Array.isArray(value))
    for (const item of Object.values(value)) noteKeyOrders(item)
}

function createEnvironment(): Environment {
  const environment = new Environment()
  environment.enablePyCompat()
  environment.fuel = LIMITS.templateSteps
  const filters = pythonFilters((map) => writtenOrders.get(keySet(map.keys())) ?? [...map.keys()])
  for (const [name, filter] of Object.entries(filters)) environment.addFilter(name, filter)
  return environment
}

function describe(error: unknown, current: string): NonNullable<WorkerReply['error']> {
  if (messageOf(error).startsWith('unreachable'))
    return {
      template: current,
      message: 'it needs more memory than a template may use',
      line: undefined,
      isLimit: true,
    }
  const [, message = '', template = current, line] =
    /^(.*?)(?: \(in (.+):(\d+)\))?$/.exec(messageOf(error).split('\n')[0] ?? '') ?? []
  const isOutOfFuel = message.includes('out of fuel')
  const isLimit = isOutOfFuel || error instanceof RangeError
  return {
    template,
    message: isOutOfFuel ? `it takes more than ${LIMITS.templateSteps} steps` : message,
    line: line ? Number(line) : undefined,
    isLimit,
  }
}

function renderAll({ sets, renders }: TemplateJob): WorkerReply[] {
  const environments = new Map<string, Environment>()
  const results: WorkerReply[] = []
  let printed = 0
  for (const { set, parameters } of renders) {
    const templates = sets[set] ?? []
    let current = ''
    try {
      const environment = cached(environments, set, () => {
        const created = createEnvironment()
        for (const [name, text] of templates) {
          current = name
          created.addTemplate(name, toEngineDialect(text))
        }
        return created
      })
      writtenOrders.clear()
      noteKeyOrders(parameters)
      const outputs = templates.map(([name]): [string, string] => {
        current = name
        const text = environment.renderTemplate(name, parameters)
        if (text.length > LIMITS.templateOutputBytes)
          throw new RangeError(`it prints more than ${inMiB(LIMITS.templateOutputBytes)}`)
        printed += text.length
        if (printed > LIMITS.environmentOutputBytes)
          throw new RangeError(
            `the environment prints more than ${inMiB(LIMITS.environmentOutputBytes)}`,
          )
        return [name, text]
      })
      results.push({ outputs })
    } catch (error) {
      results.push({ outputs: [], error: describe(error, current) })
      // After a trap the engine's memory cannot be trusted, and the next config would hit the same
      // limit.
      if (results.at(-1)?.error?.isLimit) break
    }
  }
  return results
}

initSync({ module: readFileSync(new URL('minijinja.wasm', import.meta.url)) })
const chunks: Buffer[] = []
process.stdin
  .on('data', (chunk: Buffer) => chunks.push(chunk))
  .on('end', () =>
    process.stdout.write(
      JSON.stringify(renderAll(JSON.parse(Buffer.concat(chunks).toString()) as TemplateJob)),
    ),
  )
