import { existsSync, readFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import { parseAllDocuments } from 'yaml'
import { yaml } from '../__tests__/support/manifests.ts'
import { execute, newDirectory, writeTree } from '../__tests__/support/programs.ts'
import type { Repository } from '../__tests__/support/repository.ts'
import { type Files, repositoryOf } from './fleets.ts'
import { againstFluxBuild, fluxBuild } from './flux-build.ts'
import { type Command, type Contender, planning, race, type Variables, warmed } from './measure.ts'
import { archiveOf, startRegistry } from './registry.ts'
import type { Benchmark } from './table.ts'

// The rows on real repositories and charts. docs/reference/performance.md says what they need.

const CLUSTER = 'kubernetes/flux/cluster'
const NAMESPACE = 'kubernetes/apps/default'
const APP = 'radarr'
const UNVALIDATED = ['--validate=off']
/** A release that needs a chart which is not at hand may fail. */
const ANY_PLAN = [0, 1, 2]

const read = ({ directory }: Repository, path: string): string =>
  readFileSync(join(directory, path), 'utf8')

function imageBump(repository: Repository): Files {
  const path = `${NAMESPACE}/${APP}/app/helmrelease.yaml`
  return { [path]: read(repository, path).replace(/( tag: [\d.]+)/, (tag) => `${tag}1`) }
}

/** A copy of an app without its components. It has a release, an ExternalSecret and a route. */
async function newApp(repository: Repository): Promise<Files> {
  const renamed = (text: string): string =>
    text.replaceAll(APP, 'benchmark').replace(/ {2}components:\n( {4}- .*\n)+/, '')
  const paths = (await repository.git('ls-files', `${NAMESPACE}/${APP}`)).split('\n')
  const list = `${NAMESPACE}/kustomization.yaml`
  return {
    ...Object.fromEntries(paths.map((path) => [renamed(path), renamed(read(repository, path))])),
    [list]: read(repository, list).replace(
      new RegExp(`.*/${APP}/.*\n`),
      (line) => line + renamed(line),
    ),
  }
}

/** `kustomize build` of each Kustomization, and `helm template` of each release with a chart. */
async function plainCommands(cwd: string, charts: string, env: Variables): Promise<Command[]> {
  const { program, args } = fluxBuild(CLUSTER, cwd)
  const built = parseAllDocuments((await execute(program, args, { cwd })).stdout)
  const objects = built.map((document) => document.toJS()).filter(Boolean)
  const ofKind = (wanted: string) => objects.filter(({ kind }) => kind === wanted)
  const builds = ofKind('Kustomization').map(({ spec }) => ({
    program: 'kustomize',
    args: ['build', '--load-restrictor=LoadRestrictionsNone', spec.path],
  }))
  const renders = ofKind('HelmRelease').flatMap(({ metadata: { name, namespace }, spec }) => {
    const chart = ofKind('OCIRepository').find(
      ({ metadata }) => metadata.name === spec.chartRef?.name && metadata.namespace === namespace,
    )?.spec
    if (!chart || !existsSync(archiveOf(charts, chart.url, chart.ref.tag))) return []
    const values = join(writeTree(newDirectory(), { values: yaml(spec.values ?? {}) }), 'values')
    const flags = [`--version=${chart.ref.tag}`, `--namespace=${namespace}`, `--values=${values}`]
    // A chart's schema may refer to others on the internet, which flux-plan does not fetch either.
    const args = ['template', name, chart.url, '--include-crds', '--skip-schema-validation']
    return [{ program: 'helm', args: [...args, ...flags] }]
  })
  return [...builds, ...renders].map((each) => ({
    ...each,
    cwd,
    env,
    statuses: [0],
    mayStop: true,
  }))
}

export function realBenchmarks(directory: string): Record<string, Benchmark> {
  const folders = ['onedr0p-home-ops', 'joryirving-home-ops', 'charts'].map((name) =>
    join(directory, name),
  )
  const missing = folders.find((folder) => !existsSync(folder))
  if (missing) throw new Error(`${missing} does not exist. See docs/reference/performance.md.`)
  const [home, large, charts] = folders

  async function online(edit: (repository: Repository) => Files | Promise<Files>) {
    const repository = await repositoryOf(home)
    await repository.commit(await edit(repository))
    const addresses = await repository.git('grep', '-hoE', 'oci://[a-z0-9.-]+')
    const env = await startRegistry(charts, [
      ...new Set(addresses.replaceAll('oci://', '').split('\n')),
    ])
    const plan = (statuses: number[], flags: string[]) =>
      planning(repository.directory, statuses, flags, env)
    return { repository, env, plan }
  }

  return {
    async image(runs) {
      const { plan } = await online(imageBump)
      const [own, other] = await race([plan([1], []), plan([1], UNVALIDATED)], 2 * runs - 1)
      const baseline = 'The same with `--validate off`'
      return [{ work: 'An image bump, by default', own, baseline, other, goal: 1.1 }]
    },

    async app(runs) {
      const { plan } = await online(newApp)
      const validated = plan([1], ['--validate=sandbox'])
      const { commands } = plan([1], UNVALIDATED)
      const server = {
        program: process.execPath,
        args: [join(import.meta.dirname, 'bare-server.mjs')],
        statuses: [0],
      }
      const bare: Contender = { commands: [server, ...commands] }
      const contenders = [
        validated,
        bare,
        await warmed(validated),
        await warmed(bare, { commands }),
      ]
      const [cold, bareCold, warm, bareWarm] = await race(contenders, runs)
      const baseline = "A bare API server's start, plus the unvalidated plan"
      const work = 'A new app with custom resources, validated, cold'
      return [
        { work, own: cold, baseline, other: bareCold, goal: 2 },
        { work: 'The same, warm', own: warm, baseline: 'The same, warm', other: bareWarm, goal: 1 },
      ]
    },

    large: (runs) =>
      againstFluxBuild(
        { name: 'joryirving/home-ops', source: large, goals: { cold: 1 / 2, warm: 1 / 6 } },
        runs,
      ),
    one: (runs) =>
      againstFluxBuild(
        { name: 'onedr0p/home-ops', source: home, goals: { cold: 1 / 2.5, warm: 1 / 5 } },
        runs,
      ),
    every: (runs) =>
      againstFluxBuild(
        { name: 'onedr0p/home-ops', source: home, editsEveryApp: true, goals: { warm: 1 } },
        runs,
      ),

    async all(runs) {
      const { repository, env, plan } = await online(() => ({}))
      const all = plan(ANY_PLAN, ['--all', ...UNVALIDATED])
      const commands = await plainCommands(repository.directory, charts, env)
      const plain = { commands, parallel: availableParallelism() }
      const [cold, warm, other] = await race([all, await warmed(all), plain], Math.ceil(runs / 3))
      const count = (name: string): number =>
        commands.filter(({ program }) => program === name).length
      const baseline = `${count('kustomize')} \`kustomize build\` and ${count('helm')} \`helm template\`, on all cores`
      return [
        {
          work: '`--all` in onedr0p/home-ops, with its releases, cold',
          own: cold,
          baseline,
          other,
          goal: 1.5,
        },
        { work: 'The same, warm', own: warm, baseline: 'The same', other, goal: 1 / 4 },
      ]
    },
  }
}
