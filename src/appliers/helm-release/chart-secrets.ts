import { FileTree, memoryFile, type TreeFile, textOf } from '../../files/tree.ts'
import { asFailure, Failure } from '../../plan/finding.ts'
import { maskStandIns, StandIns } from '../../secrets/stand-in.ts'
import { withStandInsForSecrets } from '../../secrets/written-secrets.ts'
import { prepareChart } from './chart-files.ts'
import { type RenderJob, renderChart } from './renders.ts'

/** The file and the line that an error of helm names, if the chart has that file. */
function placeIn(message: string, chart: FileTree): string | undefined {
  const path = [...chart.files.keys()].find((each) => message.includes(`/${each}`))
  const rest = path && message.slice(message.indexOf(`/${path}`) + path.length + 1)
  const line = /^:(\d+)/.exec(rest ?? '')?.[1]
  return path && (line ? `line ${line} of ${path}` : path)
}

const withoutColumns = (message: string): string => message.replace(/(:\d+):\d+/g, '$1')

/**
 * helm quotes its input, and a chart may have a Secret written in it. So its error is passed on
 * only if a run with a stand-in for each of those values fails in the very same words.
 */
export async function withoutChartSecrets(failure: Failure, job: RenderJob): Promise<Failure> {
  const { tree } = job.chart
  const standIns = new StandIns([])
  const files = [...tree.files].map(([path, file]): [string, TreeFile] => {
    const replaced = withStandInsForSecrets(textOf(file), standIns)
    return [path, replaced === textOf(file) ? file : memoryFile(replaced)]
  })
  if (standIns.secrets.size === 0) return failure
  const chart = await prepareChart(new FileTree(files))
  const repeated = await renderChart({ ...job, chart }).catch(asFailure)
  const isSame =
    repeated instanceof Failure &&
    withoutColumns(maskStandIns(repeated.message)) === withoutColumns(failure.message)
  if (isSame) return failure
  const place = placeIn(failure.message, tree)
  const cause = /YAML parse error|invalid YAML/i.test(failure.message)
    ? ': the result is not valid YAML'
    : ''
  return new Failure({
    ...failure.finding,
    message: `helm template failed${place ? ` at ${place}` : ''}${cause}. Its own message may quote a Secret in the chart, and is withheld.`,
    remedy: 'Run helm template on your own machine to read it.',
  })
}
