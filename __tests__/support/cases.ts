// Runs the whole-plan cases of one folder of __tests__/cases.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { escapeRegExp } from '../../src/lib/glob.ts'
import { exitStatus, verdictOf } from '../../src/plan/verdict.ts'
import { FORMATS, renderPlan } from '../../src/report/formats.ts'
import { SERVER_TOOLS } from './api-server.ts'
import { startCaseCluster } from './case-cluster.ts'
import { createRepositories, readSections, withChartsServed } from './case-file.ts'
import { planInProcess } from './in-process.ts'
import { execute, output, ROOT } from './programs.ts'
import { CLI } from './repository.ts'
import { suite } from './suite.ts'

/** An expected change, in which `*` stands for a hash suffix. */
const changePattern = (text) => new RegExp(`^${text.split('*').map(escapeRegExp).join('[^/]+')}$`)

function expectChanges(plan, { changes, marks = {} }) {
  const unmatched = [...(changes ?? [])]
  const found = plan.changes.map(({ action, id }) => {
    const index = unmatched.findIndex((wanted) => changePattern(wanted).test(`${action} ${id}`))
    return index < 0 ? `${action} ${id}` : unmatched.splice(index, 1)[0]
  })
  if (changes) expect(found.sort()).toEqual([...changes].sort())
  for (const [id, wanted] of Object.entries(marks)) {
    const change = plan.changes.find((each) => each.id === id) ?? { risks: [] }
    const given = [...change.risks, ...Object.keys(change).filter((key) => change[key])]
    expect(given, id).toEqual(expect.arrayContaining(wanted))
  }
}

function expectFindings(plan, expected) {
  const lists = { ...plan, findings: [...plan.errors, ...plan.warnings] }
  const linesOf = (list) =>
    lists[list].map(({ kustomization, id, source, message }) =>
      [kustomization, id, source?.file, message].filter(Boolean).join(' '),
    )
  for (const list of ['errors', 'warnings', 'findings', 'unchecked'])
    for (const pattern of expected[list] ?? [])
      expect(linesOf(list), list).toContainEqual(expect.stringMatching(new RegExp(pattern, 'is')))
  if (![expected.exit].flat().includes(2)) expect(linesOf('errors')).toEqual([])
  if (expected.quiet) expect(linesOf('warnings')).toEqual([])
}

async function expectReports(plan, { shows = [], hides = [] }) {
  for (const format of FORMATS) {
    const report = await renderPlan(plan, format, false)
    for (const secret of hides) expect(report, format).not.toContain(secret)
    if (format === 'text') for (const text of shows) expect(report).toContain(text)
  }
}

/** nmanifest's templates run in a worker that only the bundle holds. */
async function planWithBundle(cwd, args) {
  const { stdout } = await execute(process.execPath, [CLI, 'diff', '--format=json', ...args], {
    cwd,
  })
  return JSON.parse(stdout)
}

async function runCase(path) {
  const sections = await withChartsServed(readSections(path))
  const expected = JSON.parse(sections['expect.json'])
  const directory = await createRepositories(sections, expected)
  const server = expected.target === 'cluster' && (await startCaseCluster(sections, expected))
  const args = [
    '--base=main',
    ...(expected.target === 'default' ? [] : [`--target=${expected.target}`]),
    ...(server ? [`--kubeconfig=${server.kubeconfig()}`] : []),
    ...(expected.args ?? []),
  ]
  try {
    const plan = await (expected.bundle ? planWithBundle : planInProcess)(directory, args)
    expectFindings(plan, expected)
    expectChanges(plan, expected)
    await expectReports(plan, expected)
    expect([expected.exit].flat()).toContain(exitStatus(plan))
    if (expected.verdict) expect([expected.verdict].flat()).toContain(verdictOf(plan))
    expect(await output('git', ['status', '--porcelain', '--ignored'], { cwd: directory })).toBe('')
  } finally {
    if (server) server.process.kill('SIGKILL')
  }
}

export function cases(area) {
  const folder = join(ROOT, '__tests__/cases', area)
  suite(`whole plans: ${area}`, ['helm', ...SERVER_TOOLS], () => {
    it.for(readdirSync(folder))('%s', (name) => runCase(join(folder, name)))
  })
}
