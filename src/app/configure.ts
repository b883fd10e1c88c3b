import type { Finding } from '../plan/finding.ts'
import type { Plan } from '../plan/plan.ts'
import { type Comparison, locateConfig } from './config/locate.ts'
import { type Flags, type Options, parsePlanOptions } from './options.ts'

export interface Configuration {
  options: Options
  /** What is wrong with the files of settings. `judge` puts it in the plan. */
  findings: Finding[]
  /** Applies the rules to a finished plan. */
  judge(plan: Plan): Plan
}

/** The flags or inputs over the configuration file. What reads such a file loads only if there is one. */
export async function configure(flags: Flags, comparison: Comparison): Promise<Configuration> {
  const options = parsePlanOptions(flags)
  const copies = await locateConfig(options.config, comparison)
  if (!copies.base && !copies.head && options.ignore === undefined)
    return { options, findings: [], judge: (plan) => plan }
  return (await import('./config/resolve.ts')).resolveConfiguration(flags, copies, comparison)
}
