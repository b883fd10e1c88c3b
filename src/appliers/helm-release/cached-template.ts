import { holdsSecret } from '../../kustomize/holds-secret.ts'
import { toFlowYaml } from '../../manifest/yaml.ts'
import type { CacheFolder } from '../../net/cache.ts'
import { Failure, failed } from '../../plan/finding.ts'
import { cachedOutput } from '../../programs/output-cache.ts'
import type { Edition, PreparedChart } from './chart-files.ts'
import { helmTemplate, type TemplateRun, templateArguments } from './template.ts'

/** Kept in place of the output of a trial that failed. helm never prints this. */
const FAILED_TRIAL = '\0'

export interface TemplateRequest extends Omit<TemplateRun, 'chartDirectory'> {
  chart: PreparedChart
  edition: Edition
  /** Undefined for a render that must not be kept: it may vary, or its values hold a secret. */
  cacheFolder: CacheFolder | undefined
  /** Only whether the render fails is of use, and not why. So its failure is kept too. */
  isTrial: boolean
}

/** `helmTemplate`, kept between runs unless what it prints holds a secret. */
export async function cachedTemplate(request: TemplateRequest): Promise<string | Failure> {
  const { helm, chart, edition, values, cacheFolder, isTrial } = request
  const render = (): Promise<string | Failure> =>
    helmTemplate({ ...request, chartDirectory: chart.directoryOf(edition) })
  if (!cacheFolder) return render()
  const given = [chart.digestOf(edition), templateArguments(request), toFlowYaml(values)]
  const output = await cachedOutput(
    JSON.stringify(['helm', helm.version, isTrial, ...given]),
    async () => {
      const result = await render()
      return isTrial && result instanceof Failure ? FAILED_TRIAL : result
    },
    (text) => (holdsSecret(text) ? undefined : cacheFolder),
  )
  return output === FAILED_TRIAL ? failed('helm-failed', 'A trial render failed.') : output
}
