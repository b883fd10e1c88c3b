import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import type { Change, Plan } from '../../src/plan/plan.ts'
import { renderJson } from '../../src/report/formats.ts'
import { renderHtml } from '../../src/report/html/render.ts'
import { renderMarkdown } from '../../src/report/markdown/render.ts'
import { renderText } from '../../src/report/text.ts'
import { generatedPlans } from '../support/generated-plans.ts'
import { drifted, field, IMAGE, planOf, times } from '../support/plans.ts'
import { wordsOf } from '../support/reports.ts'

const RISK_WORDS: Record<string, RegExp> = {
  'data-loss': /data loss/,
  recreate: /made again/,
  restart: /pods restart/,
  'wider-rbac': /wider RBAC/,
  'public-exposure': /public exposure/,
  privileges: /privileges/,
  'scale-to-zero': /scales to zero/,
}

/** A report's words, and those of each of its losses and diffs with the heading above. */
interface ReadReport {
  whole: string
  items: string[]
}

function readText(plan: Plan): ReadReport {
  const whole = renderText(plan, false)
  const items = whole.split('\n\n').flatMap((section) => {
    const [place, ...objects] = section.split(/\n(?= {2}[-+~] )/)
    const isLoss = /data loss|made again/.test(section)
    return isLoss ? [section] : objects.map((object) => `${place}\n${object}`)
  })
  return { whole, items }
}

function readMarkdown(plan: Plan): ReadReport {
  const markdown = renderMarkdown(plan).replace(/`|\*\*/g, '')
  const [, losses = ''] =
    /#### 🔴[^\n]*\n(.*?)(?=\n####|\n<sub>Compared|\n<details)/s.exec(markdown) ?? []
  const [place = ''] = /#### Diffs in.*/.exec(markdown) ?? []
  const diffs = markdown.match(/<summary>[🟢🟡🔴].*?\n<\/details>/gsu) ?? []
  const items = [...losses.split(/^- /m), ...diffs.map((diff) => `${place}\n${diff}`)]
  return { whole: wordsOf(markdown), items: items.map(wordsOf) }
}

function readHtml(plan: Plan): ReadReport {
  const page = renderHtml(plan)
  const items = page.match(/<details( open)? class="item.*?<\/details>/gs) ?? []
  return { whole: wordsOf(page), items: items.map(wordsOf) }
}

/** The clusters that an item names, directly or as "every cluster but". */
function clustersIn(item: string, { clusters }: Plan): string[] {
  const paths = clusters.map(({ path }) => path)
  const exceptions = [...item.matchAll(/every cluster(?: but ((?:site\dx(?:, )?)+))?/g)]
  const named = item.replace(/every cluster but (site\dx(, )?)+|apps\/\S+/g, '')
  return paths.filter(
    (path) =>
      paths.length === 1 ||
      named.includes(path) ||
      exceptions.some(([, but = '']) => !but.includes(path)),
  )
}

/** `a.yaml:1, :2` names two lines of one file. */
function linesIn(item: string): string[] {
  return [...item.matchAll(/(apps\/\S+\.yaml)((?:(?:, )?:\d+)+)/g)].flatMap(
    ([, file, lines = '']) => lines.split(', ').map((line) => file + line),
  )
}

function wantedLines({ fields, removedAt, source, replacedBy }: Change): string[] {
  if (replacedBy) return []
  const sources = fields.length > 0 ? fields.map((field) => field.source) : [removedAt ?? source]
  return sources.map((each) => `${each?.file}:${each?.line}`)
}

const idsIn = (item: string): Set<string> => new Set(item.match(/\w+\/shop\/o\d+x(-\w+)?/g))

function faultsInChange(change: Change, items: string[]): string[] {
  const told = items.join('\n')
  const values = change.fields.map(({ path, after }) => (path.endsWith('image') ? '1.0.1' : after))
  const lines = linesIn(told)
  return [
    ...(items.length === 0 ? ['is not told'] : []),
    ...change.risks.filter((risk) => !RISK_WORDS[risk]?.test(told)),
    ...wantedLines(change).filter((line) => !lines.includes(line)),
    ...values.map(String).filter((value) => !told.includes(value)),
  ].map((fault) => `${change.cluster} ${change.id}: ${fault}`)
}

function faultsInCounts(item: string, { changes }: Plan): string[] {
  const [, count, action] = /(\d+) \w+ (created|drifted|are deleted)/.exec(item) ?? []
  const [, restarts] = /pods restart for (\d+) of them/.exec(item) ?? []
  const ids = [...idsIn(item)]
  const alwaysRestarts = (id: string): boolean =>
    changes.every((change) => change.id !== id || change.risks.includes('restart'))
  const isWrong =
    (action && Number(count) !== ids.length) || Number(restarts) < ids.filter(alwaysRestarts).length
  return isWrong ? [item] : []
}

describe.each([
  ['text', readText],
  ['Markdown', readMarkdown],
  ['HTML', readHtml],
])('the %s report, held against the JSON', (_, read) => {
  it('tells each change with its cluster, risks, values and lines, and counts truly', () => {
    const check = (plan: Plan): void => {
      const json: Plan = JSON.parse(renderJson(plan))
      const { whole, items } = read(plan)
      const indexed = items.map((item) => ({ item, clusters: clustersIn(item, json) }))
      const itemsOf = ({ id, cluster, replaces }: Change): string[] =>
        indexed
          .filter(
            ({ item, clusters }) => item.includes(replaces ?? id) && clusters.includes(cluster),
          )
          .map(({ item }) => item)
      expect(json.changes.flatMap((change) => faultsInChange(change, itemsOf(change)))).toEqual([])
      expect(items.flatMap((item) => faultsInCounts(item, json))).toEqual([])
      const counts = ['created', 'drifted', 'deleted'].map(
        (action) => `${json.changes.filter((change) => change.action === action).length} ${action}`,
      )
      if (json.changes.length > 0) expect(whole).toContain(counts.join(', '))
    }
    fc.assert(fc.property(generatedPlans, check), { seed: 35, numRuns: 40 })
  })
})

it('counts the restarts of objects whose risks another diff tells', () => {
  const sidecar = field('spec.template.spec.containers[name=proxy].image', 'p:1.0.0', 'p:1.0.1')
  const changes = times(5, (index) => {
    const own = index < 2 ? field(IMAGE, 'a:1.0.0', `a:1.${index}.1`) : field('spec.x', 0, index)
    const fields = index < 4 ? [sidecar, own] : [sidecar]
    return drifted(`Deployment/shop/d${index}`, fields, { risks: ['restart'] })
  })
  expect(wordsOf(renderMarkdown(planOf(changes)))).toMatch(
    /3 diffs that only set these versions · 5 Deployments restart\n.*5 Deployments drifted · pods restart\n/s,
  )
})
