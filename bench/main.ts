import { availableParallelism, cpus } from 'node:os'
import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { ApiServer } from '../__tests__/support/api-server.ts'
import { HERE, page } from '../__tests__/support/charts.ts'
import { fleetOfLargeParents, valuesOf } from '../__tests__/support/large-parent.ts'
import {
  configMap,
  fleet,
  helmRelease,
  kustomization,
  namespace,
  yaml,
} from '../__tests__/support/manifests.ts'
import { cleanUp, newDirectory, writeTree } from '../__tests__/support/programs.ts'
import { CLI, type Repository } from '../__tests__/support/repository.ts'
import { chartIn, generatedChart } from './charts.ts'
import {
  appObjects,
  type Edit,
  editsIn,
  type Files,
  generatedFleet,
  repositoryOf,
} from './fleets.ts'
import { type Command, type Contender, type Measurement, race } from './measure.ts'

const { values } = parseArgs({
  options: {
    repo: { type: 'string' },
    chart: { type: 'string' },
    only: { type: 'string', multiple: true },
    runs: { type: 'string', default: '5' },
  },
})
const runs = Number(values.runs)
const given = (directory: string | undefined) =>
  directory && resolve(process.env.INIT_CWD ?? '.', directory)
const [repo, chart] = [given(values.repo), given(values.chart)]
const homeFleet = () => repo ?? fleetOfLargeParents({ main: 77 })
const largeFleet = () => repo ?? fleetOfLargeParents({ main: 158, utility: 55, test: 31 })

function ours({ directory }: Repository, status: number, ...args: string[]): Contender {
  const command = [CLI, 'diff', '--base=main', '--no-helm', '--offline', ...args]
  return { commands: [{ program: process.execPath, args: command, cwd: directory, status }] }
}

function report(work: string, own: Measurement, baseline: string, other: Measurement): void {
  const show = ({ seconds, cpuSeconds, megabytes }: Measurement): string =>
    `${seconds.toFixed(2)} s, ${cpuSeconds.toFixed(2)} s of CPU, ${megabytes?.toFixed(0) ?? '?'} MB`
  const ratio = (mine: number, theirs: number): string =>
    mine < theirs
      ? `${(theirs / mine).toFixed(1)} times faster`
      : `${(mine / theirs).toFixed(1)} times as long`
  const cells = [
    work,
    show(own),
    other.hasStopped ? `${baseline}, until its first error` : baseline,
    show(other),
    ratio(own.seconds, other.seconds),
    ratio(own.cpuSeconds, other.cpuSeconds),
  ]
  console.log(`| ${cells.join(' | ')} |`)
}

function fluxBuild(cluster: string, { directory }: Repository): Command {
  const root = writeTree(newDirectory(), {
    'root.yaml': yaml(kustomization('flux-system', { path: cluster })),
  })
  const args = [
    ...['build', 'kustomization', 'flux-system', '--dry-run', '--recursive'],
    `--path=${cluster}`,
    `--kustomization-file=${join(root, 'root.yaml')}`,
    '--local-sources=GitRepository/flux-system/flux-system=.',
  ]
  // Without a cluster it has no variables and no foreign sources, which a real repository may need.
  return { program: 'flux', args, cwd: directory, status: 0, mayStop: repo !== undefined }
}

async function againstFluxBuild(
  work: string,
  files: Files | string,
  choose: (edits: Edit[]) => Edit[],
): Promise<void> {
  const [base, head] = [await repositoryOf(files), await repositoryOf(files)]
  await head.commit(Object.fromEntries(choose(await editsIn(head))))
  const { clusters, stats } = await head.plan('--no-helm', '--offline')
  const commands = [base, head].flatMap((revision) =>
    clusters.map(({ path }) => fluxBuild(path, revision)),
  )
  const [own, flux] = await race([ours(head, 1), { commands }], runs)
  const size = `${stats.affected} of ${stats.kustomizations} Kustomizations`
  report(`${work} (${size})`, own, '`flux build --recursive`, both revisions', flux)
}

async function againstNode(work: string, files: Files | string, edit: Files): Promise<void> {
  const repository = await repositoryOf(files, { '.github/workflows/benchmark.yaml': 'on: push\n' })
  await repository.commit(edit)
  const bare = { commands: [{ program: process.execPath, args: ['-e', '0'], status: 0 }] }
  const [own, node] = await race([ours(repository, 0), bare], 4 * runs)
  report(work, own, '`node -e 0`', node)
}

const oneOf = (edits: Edit[]): Edit[] => [edits[Math.floor(edits.length / 2)]]

const BENCHMARKS: Record<string, () => Promise<void>> = {
  large: () => againstFluxBuild('One file in a large fleet', largeFleet(), oneOf),
  one: () => againstFluxBuild('One file', homeFleet(), oneOf),
  every: () => againstFluxBuild('Every app', homeFleet(), (edits) => edits),
  workflow: () =>
    againstNode('A workflow in a large fleet', largeFleet(), {
      '.github/workflows/benchmark.yaml': 'on: fork\n',
    }),
  none: () =>
    againstNode('No manifest', homeFleet(), { 'NOTES.md': 'No manifest names this file.' }),

  async chart() {
    const files = chart ? chartIn(chart) : generatedChart()
    const names = Array.from({ length: 12 }, (_, index) => `app${index}`)
    const release = (name: string) =>
      helmRelease(`shop/${name}`, { chart: { spec: HERE }, values: valuesOf(name) })
    const start = {
      ...fleet({}, namespace('shop')),
      ...Object.fromEntries(Object.entries(files).map(([path, text]) => [`chart/${path}`, text])),
      'chart/templates/benchmark.yaml': page(
        'chart: v{{ .Chart.Version }}',
        '{{ .Release.Name }}-version',
      ),
      ...Object.fromEntries(names.map((name) => [`apps/${name}.yaml`, yaml(release(name))])),
    }
    const [base, head] = [await repositoryOf(start), await repositoryOf(start)]
    await head.commit({
      'chart/Chart.yaml': files['Chart.yaml'].replace(/^version: .*/m, 'version: 99.0.0'),
    })
    const valuesFiles = writeTree(
      newDirectory(),
      Object.fromEntries(names.map((name) => [name, yaml(valuesOf(name))])),
    )
    const commands = [base, head].flatMap(({ directory }) =>
      names.map((name) => {
        const args = [
          'template',
          name,
          'chart',
          '--namespace=shop',
          `--values=${join(valuesFiles, name)}`,
        ]
        return { program: 'helm', args, cwd: directory, status: 0 }
      }),
    )
    const [own, helm] = await race(
      [ours(head, 1, '--helm'), { commands, parallel: availableParallelism() }],
      runs,
    )
    report(
      'A chart bump under 12 releases',
      own,
      '`helm template` of each release and revision, on all cores',
      helm,
    )
  },

  async keys() {
    const contenders: Contender[] = []
    for (const length of [5000, 500]) {
      const filesOf = (version: number): Files => {
        const data = Array.from({ length }, (_, index) => [
          `key${index}`,
          `value ${index} of version ${version}`,
        ])
        return { 'apps/page.yaml': yaml(configMap('shop/page', Object.fromEntries(data))) }
      }
      const repository = await repositoryOf({ ...fleet({}, namespace('shop')), ...filesOf(1) })
      await repository.commit(filesOf(2))
      contenders.push(ours(repository, 1))
    }
    const [many, few] = await race(contenders, runs)
    report('5,000 changed keys in one object', many, 'flux-plan on 500', few)
  },

  async cluster() {
    const objects = (version: number): object[] =>
      Array.from({ length: 100 }, (_, index) => appObjects(`app${index}`, version)).flat()
    const filesOf = (version: number): Record<string, string> => ({
      'apps/all.yaml': yaml(...objects(version)),
    })
    const root = fleet({}, namespace('shop'))
    const repository = await repositoryOf({ ...root, ...filesOf(1) })
    await repository.commit(filesOf(2))
    const server = await new ApiServer().start()
    await server.reconcile('flux-system', Object.values(root))
    await server.reconcile('apps', objects(1))
    const flux = (...flags: string[]): Contender => ({
      commands: [
        {
          program: 'flux',
          args: [
            'diff',
            'kustomization',
            'apps',
            '--path=apps',
            '--progress-bar=false',
            `--kubeconfig=${server.admin}`,
            ...flags,
          ],
          cwd: repository.directory,
          status: 1,
        },
      ],
    })
    const [own, throttled, free] = await race(
      [
        ours(repository, 1, `--kubeconfig=${server.admin}`),
        flux(),
        flux('--kube-api-qps=10000', '--kube-api-burst=10000'),
      ],
      Math.min(runs, 3),
    )
    server.process.kill('SIGKILL')
    report('1,000 objects against an API server', own, '`flux diff`', throttled)
    report('The same', own, '`flux diff`, throttle lifted', free)
  },

  async scale() {
    const contenders: Contender[] = []
    for (const apps of [1000, 100]) {
      const repository = await repositoryOf(generatedFleet(apps))
      await repository.commit(Object.fromEntries(await editsIn(repository)))
      contenders.push(ours(repository, 1))
    }
    const [large, small] = await race(contenders, 1)
    report(
      '1,000 Kustomizations and 10,000 objects, all affected',
      large,
      'flux-plan on a tenth of that',
      small,
    )
  },
}

console.log(
  `${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.version}, ${values.repo ? 'the given repository' : 'generated fleets'}\n`,
)
console.log(
  '| Work | flux-plan | Baseline | Its cost | By the clock | By CPU time |\n|---|---|---|---|---|---|',
)
try {
  for (const name of values.only ?? Object.keys(BENCHMARKS)) await BENCHMARKS[name]()
} finally {
  await cleanUp()
}
