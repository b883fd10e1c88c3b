import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import { ApiServer } from '../__tests__/support/api-server.ts'
import { HERE, page } from '../__tests__/support/charts.ts'
import { fleetOfLargeParents, valuesOf } from '../__tests__/support/large-parent.ts'
import { configMap, fleet, helmRelease, namespace, yaml } from '../__tests__/support/manifests.ts'
import { newDirectory, writeTree } from '../__tests__/support/programs.ts'
import { generatedChart } from './charts.ts'
import {
  appObjects,
  type Files,
  generatedFleet,
  referringFleet,
  repositoryOf,
  resourceSetFleet,
} from './fleets.ts'
import { againstFluxBuild, BUILDS_ONLY } from './flux-build.ts'
import { type Contender, planning, race } from './measure.ts'
import type { Benchmark } from './table.ts'

const homeFleet = (): Files => fleetOfLargeParents({ main: 77 })
const largeFleet = (): Files => fleetOfLargeParents({ main: 158, utility: 55, test: 31 })

async function planOfEdit(
  base: Files,
  head: Files,
  status: number,
  ...flags: string[]
): Promise<Contender> {
  const repository = await repositoryOf(base)
  await repository.commit(head)
  return planning(repository.directory, [status], [...BUILDS_ONLY, ...flags])
}

function againstNode(work: string, filesOf: () => Files, edit: Files): Benchmark {
  return async (runs) => {
    const base = { ...filesOf(), '.github/workflows/benchmark.yaml': 'on: push\n' }
    const bare = { commands: [{ program: process.execPath, args: ['-e', '0'], statuses: [0] }] }
    const [own, other] = await race([await planOfEdit(base, edit, 0), bare], 3 * runs)
    return [{ work, own, baseline: '`node -e 0`', other }]
  }
}

/** Ten times the input may take ten times the CPU time. `filesOf` gives revision 1 or 2. */
function againstATenth(
  work: string,
  size: number,
  filesOf: (size: number, revision: number) => Files,
): Benchmark {
  return async () => {
    const planOf = (count: number) => planOfEdit(filesOf(count, 1), filesOf(count, 2), 1)
    const [own, other] = await race([await planOf(size), await planOf(size / 10)], 1)
    return [
      { work, own, baseline: 'flux-plan on a tenth of that', other, goal: 10, isCpuGoal: true },
    ]
  }
}

function manyKeys(length: number, revision: number): Files {
  const data = Array.from({ length }, (_, index) => [
    `key${index}`,
    `value ${index} of version ${revision}`,
  ])
  return {
    ...fleet({}, namespace('shop')),
    'apps/page.yaml': yaml(configMap('shop/page', Object.fromEntries(data))),
  }
}

const chartBump: Benchmark = async (runs) => {
  const files = generatedChart()
  const names = Array.from({ length: 12 }, (_, index) => `app${index}`)
  const release = (name: string) =>
    helmRelease(`shop/${name}`, { chart: { spec: HERE }, values: valuesOf(name) })
  const base = {
    ...fleet({}, namespace('shop')),
    ...Object.fromEntries(Object.entries(files).map(([path, text]) => [`chart/${path}`, text])),
    'chart/templates/benchmark.yaml': page(
      'chart: v{{ .Chart.Version }}',
      '{{ .Release.Name }}-version',
    ),
    ...Object.fromEntries(names.map((name) => [`apps/${name}.yaml`, yaml(release(name))])),
  }
  const bump = {
    'chart/Chart.yaml': files['Chart.yaml'].replace(/^version: .*/m, 'version: 99.0.0'),
  }
  const values = writeTree(
    newDirectory(),
    Object.fromEntries(names.map((name) => [name, yaml(valuesOf(name))])),
  )
  const commands = [base, { ...base, ...bump }].flatMap((revision) => {
    const cwd = writeTree(newDirectory(), revision)
    return names.map((name) => {
      const args = ['template', name, 'chart', '--namespace=shop', `--values=${join(values, name)}`]
      return { program: 'helm', args, cwd, statuses: [0] }
    })
  })
  const helm = { commands, parallel: availableParallelism() }
  const [own, other] = await race([await planOfEdit(base, bump, 1, '--helm'), helm], runs)
  const baseline = '`helm template` of each release and revision, on all cores'
  return [{ work: 'A chart bump under 12 releases', own, baseline, other }]
}

const liveCluster: Benchmark = async () => {
  const objects = (version: number): object[] =>
    Array.from({ length: 100 }, (_, index) => appObjects(`app${index}`, version)).flat()
  const filesOf = (version: number): Files => ({ 'apps/all.yaml': yaml(...objects(version)) })
  const root = fleet({}, namespace('shop'))
  const server = await new ApiServer().start()
  await server.reconcile('flux-system', Object.values(root))
  await server.reconcile('apps', objects(1))
  const kubeconfig = `--kubeconfig=${server.admin}`
  const plan = await planOfEdit({ ...root, ...filesOf(1) }, filesOf(2), 1, kubeconfig)
  const flux = (...flags: string[]): Contender => {
    const args = [
      'diff',
      'kustomization',
      'apps',
      '--path=apps',
      '--progress-bar=false',
      kubeconfig,
    ]
    return {
      commands: [
        { program: 'flux', args: [...args, ...flags], cwd: plan.commands[0].cwd, statuses: [1] },
      ],
    }
  }
  const lifted = flux('--kube-api-qps=10000', '--kube-api-burst=10000')
  const [own, throttled, free] = await race([plan, flux(), lifted], 1)
  server.process.kill('SIGKILL')
  return [
    { work: '1,000 objects against an API server', own, baseline: '`flux diff`', other: throttled },
    { work: 'The same', own, baseline: '`flux diff`, throttle lifted', other: free },
  ]
}

/** `--real` replaces the first three with the same work on real repositories. */
export const GENERATED_BENCHMARKS: Record<string, Benchmark> = {
  large: (runs) => againstFluxBuild({ name: 'a generated fleet', source: largeFleet() }, runs),
  one: (runs) => againstFluxBuild({ name: 'a generated fleet', source: homeFleet() }, runs),
  every: (runs) =>
    againstFluxBuild({ name: 'a generated fleet', source: homeFleet(), editsEveryApp: true }, runs),
  workflow: againstNode('A workflow, 250 Kustomizations', largeFleet, {
    '.github/workflows/benchmark.yaml': 'on: fork\n',
  }),
  none: againstNode('No manifest, 79 Kustomizations', homeFleet, {
    'NOTES.md': 'No manifest names this file.',
  }),
  chart: chartBump,
  cluster: liveCluster,
  keys: againstATenth('5,000 changed keys in one object', 5000, manyKeys),
  inputs: againstATenth('3,000 edited inputs of a ResourceSet', 3000, resourceSetFleet),
  references: againstATenth('2,000 misspelt references', 2000, referringFleet),
  scale: againstATenth(
    '1,000 Kustomizations and 10,000 objects, all affected',
    1000,
    generatedFleet,
  ),
}
