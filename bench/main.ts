import { availableParallelism, cpus } from 'node:os'
import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { ApiServer } from '../__tests__/support/api-server.ts'
import { fleet, kustomization, namespace, yaml } from '../__tests__/support/manifests.ts'
import { cleanUp, newDirectory, writeTree } from '../__tests__/support/programs.ts'
import { CLI, type Repository } from '../__tests__/support/repository.ts'
import { appObjects, editsIn, generatedFleet, repositoryOf } from './fleets.ts'
import { type Command, type Measurement, race } from './measure.ts'

const { values } = parseArgs({
  options: {
    repo: { type: 'string' },
    only: { type: 'string', multiple: true },
    runs: { type: 'string', default: '5' },
  },
})
const runs = Number(values.runs)
const subject = values.repo ? resolve(process.env.INIT_CWD ?? '.', values.repo) : generatedFleet(80)

function ours({ directory }: Repository, status: number, ...args: string[]): Command {
  return {
    program: process.execPath,
    args: [CLI, 'diff', '--base=main', '--no-helm', '--offline', ...args],
    cwd: directory,
    status,
  }
}

function report(work: string, own: Measurement, baseline: string, other: Measurement): void {
  const show = ({ seconds, megabytes }: Measurement): string =>
    `${seconds.toFixed(2)} s, ${megabytes?.toFixed(0) ?? '?'} MB`
  const ratio =
    own.seconds < other.seconds
      ? `${(other.seconds / own.seconds).toFixed(1)} times faster`
      : `${(own.seconds / other.seconds).toFixed(1)} times as long`
  console.log(`| ${work} | ${show(own)} | ${baseline} | ${show(other)} | ${ratio} |`)
}

async function againstFluxBuild(
  work: string,
  choose: (edits: [string, string][]) => [string, string][],
): Promise<void> {
  const [base, head] = [await repositoryOf(subject), await repositoryOf(subject)]
  await head.commit(Object.fromEntries(choose(await editsIn(head))))
  const { clusters, stats } = JSON.parse((await head.cli('diff', '--no-helm', '--offline', '--format=json')).stdout)
  const root = join(
    writeTree(newDirectory(), { 'root.yaml': yaml(kustomization('flux-system', { path: clusters[0].path })) }),
    'root.yaml',
  )
  const args = [
    'build',
    'kustomization',
    'flux-system',
    '--dry-run',
    '--recursive',
    `--path=${clusters[0].path}`,
    `--kustomization-file=${root}`,
    '--local-sources=GitRepository/flux-system/flux-system=.',
  ]
  const [own, flux] = await race(
    [[ours(head, 1)], [base, head].map(({ directory }) => ({ program: 'flux', args, cwd: directory, status: 0 }))],
    runs,
  )
  report(
    `${work} (${stats.affected} of ${stats.kustomizations} Kustomizations)`,
    own,
    '`flux build --recursive`, both revisions',
    flux,
  )
}

const BENCHMARKS: Record<string, () => Promise<void>> = {
  one: () => againstFluxBuild('One file', (edits) => edits.slice(-1)),
  every: () => againstFluxBuild('Every app', (edits) => edits),

  async none() {
    const repository = await repositoryOf(subject)
    await repository.commit({ 'NOTES.md': 'No manifest names this file.' })
    const [own, node] = await race(
      [[ours(repository, 0)], [{ program: process.execPath, args: ['-e', '0'], status: 0 }]],
      4 * runs,
    )
    report('No manifest', own, '`node -e 0`', node)
  },

  async cluster() {
    const objects = (version: number): object[] =>
      Array.from({ length: 100 }, (_, index) => appObjects(`app${index}`, version)).flat()
    const filesOf = (version: number): Record<string, string> => ({ 'apps/all.yaml': yaml(...objects(version)) })
    const root = fleet({}, namespace('shop'))
    const repository = await repositoryOf({ ...root, ...filesOf(1) })
    await repository.commit(filesOf(2))
    const server = await new ApiServer().start()
    await server.reconcile('flux-system', Object.values(root))
    await server.reconcile('apps', objects(1))
    const flux = (...flags: string[]): Command[] => [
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
    ]
    const [own, throttled, free] = await race(
      [
        [ours(repository, 1, `--kubeconfig=${server.admin}`)],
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
    const contenders: Command[][] = []
    for (const apps of [1000, 100]) {
      const repository = await repositoryOf(generatedFleet(apps))
      await repository.commit(Object.fromEntries(await editsIn(repository)))
      contenders.push([ours(repository, 1)])
    }
    const [large, small] = await race(contenders, 1)
    report('1,000 Kustomizations and 10,000 objects, all affected', large, 'flux-plan on a tenth of that', small)
  },
}

console.log(
  `${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.version}, ${values.repo ? 'the given repository' : 'a generated fleet'}\n`,
)
console.log('| Work | flux-plan | Baseline | Its cost | flux-plan is |\n|---|---|---|---|---|')
try {
  for (const name of values.only ?? Object.keys(BENCHMARKS)) await BENCHMARKS[name]()
} finally {
  await cleanUp()
}
