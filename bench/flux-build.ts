import { join } from 'node:path'
import { kustomization, yaml } from '../__tests__/support/manifests.ts'
import { newDirectory, writeTree } from '../__tests__/support/programs.ts'
import { editsIn, type Files, repositoryOf } from './fleets.ts'
import { type Command, type Contender, planning, race, warmed } from './measure.ts'
import type { Row } from './table.ts'

// flux-plan against `flux build`. Neither renders a chart or asks a server.

const BASELINE = '`flux build --recursive`, both revisions'
export const BUILDS_ONLY = ['--no-helm', '--offline', '--validate=off']

export function fluxBuild(cluster: string, cwd: string): Command {
  const root = writeTree(newDirectory(), {
    'root.yaml': yaml(kustomization('flux-system', { path: cluster })),
  })
  const args = [
    ...['build', 'kustomization', 'flux-system', '--dry-run', '--recursive'],
    `--path=${cluster}`,
    `--kustomization-file=${join(root, 'root.yaml')}`,
    '--local-sources=GitRepository/flux-system/flux-system=.',
  ]
  // Without a cluster flux has no variables and no foreign sources, which a repository may need.
  return { program: 'flux', args, cwd, statuses: [0], mayStop: true }
}

/** The warm plan finds only the base in its cache, as the default branch would have filled it. */
async function contendersFor(source: Files | string, editsEveryApp: boolean) {
  const [base, head] = [await repositoryOf(source), await repositoryOf(source)]
  const edits = await editsIn(head)
  await head.commit(
    Object.fromEntries(editsEveryApp ? edits : [edits[Math.floor(edits.length / 2)]]),
  )
  const { clusters, stats } = await head.plan(...BUILDS_ONLY)
  const commands = [base, head].flatMap(({ directory }) =>
    clusters.map(({ path }) => fluxBuild(path, directory)),
  )
  const cold = planning(head.directory, [1], BUILDS_ONLY)
  const warm = await warmed(cold, planning(base.directory, [0, 2], [...BUILDS_ONLY, '--all']))
  const contenders: Contender[] = [cold, warm, { commands }]
  return { contenders, size: `${stats.affected} of ${stats.kustomizations} Kustomizations` }
}

export interface AgainstFlux {
  name: string
  source: Files | string
  editsEveryApp?: boolean
  goals?: { cold?: number; warm?: number }
}

export async function againstFluxBuild(settings: AgainstFlux, runs: number): Promise<Row[]> {
  const { name, source, editsEveryApp = false, goals = {} } = settings
  const { contenders, size } = await contendersFor(source, editsEveryApp)
  const [cold, warm, other] = await race(contenders, runs)
  const work = `${editsEveryApp ? 'Every app' : 'One file'} in ${name}, ${size}`
  return [
    { work: `${work}, cold`, own: cold, baseline: BASELINE, other, goal: goals.cold },
    {
      work: 'The same, with the base cached',
      own: warm,
      baseline: 'The same',
      other,
      goal: goals.warm,
    },
  ]
}
