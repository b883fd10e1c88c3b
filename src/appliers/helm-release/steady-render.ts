import { setTimeout as sleep } from 'node:timers/promises'
import { at, type Json, mapScalars, toJsonText } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import type { Vault } from '../../secrets/vault.ts'
import { alternative, concealDerived, withoutNoise } from './noise.ts'
import { GENERATED, helmTemplate, type Templated, type TemplateRun } from './template.ts'

// Its offset is no whole number of hours, so even a time printed to the minute differs from UTC.
const OTHER_TIME_ZONE = 'Asia/Kathmandu'

export function withStandIns(values: Json, vault: Vault, other: boolean): Json {
  return mapScalars(values, (value) => {
    if (typeof value !== 'string') return value
    const type = vault.entry(value)?.type
    if (type) return type === 'boolean' || 1024 + (Number.parseInt(value.slice(2, 8), 16) % 60_000) + Number(other)
    return other ? alternative(value, vault) : value
  })
}

/** Without a live cluster the APIs are a guess, so a chart that insists on one is given all those that it asks about. */
async function firstRender(run: TemplateRun, chartText: string): Promise<[Templated[], TemplateRun]> {
  try {
    return [await helmTemplate(run), run]
  } catch (error) {
    const asked = [...chartText.matchAll(/APIVersions\.Has\s+"([\w./-]+)"/g)].map((match) => match[1] as string)
    if (run.capabilities.isComplete || asked.length === 0) throw error
    const generous = {
      ...run,
      capabilities: { ...run.capabilities, apiVersions: [...new Set([...run.capabilities.apiVersions, ...asked])] },
    }
    return [await helmTemplate(generous).catch(() => Promise.reject(error)), generous]
  }
}

/** Renders again to find what is random, and with other stand-ins to find what depends on a secret. */
export async function renderSteady(
  run: TemplateRun,
  chartText: string,
  values: Json,
  vault: Vault,
): Promise<{ rendered: Templated[]; count: number }> {
  const [first, working] = await firstRender(run, chartText)
  if (/\{\{[^}]*\bnow\b/.test(chartText + toJsonText(values))) await sleep(1000 - (Date.now() % 1000))
  const [second, other] = await Promise.all([
    helmTemplate({ ...working, timeZone: OTHER_TIME_ZONE }),
    vault.hasTokens(values) ? helmTemplate({ ...working, values: withStandIns(values, vault, true) }) : undefined,
  ])
  const steady = withoutNoise(first, second)
  return other
    ? { ...steady, rendered: concealDerived(steady.rendered, withNoiseOf(steady.rendered, other), vault) }
    : steady
}

/** Copies the blanked fields over, so that they do not pass for fields that depend on a stand-in. */
function withNoiseOf(steady: Templated[], other: Templated[]): Templated[] {
  return other.map(({ object, template }, index) => {
    const blanked = mapScalars(object, (value, pointer) => {
      const own = at(steady[index]?.object, ...pointer)
      return typeof own === 'string' && own.includes(GENERATED) ? own : value
    })
    return { object: blanked as KubeObject, template }
  })
}
