import { type ComparedRevisions, locateConfig } from './config/locate.ts'
import type { Configuration } from './config/resolve.ts'
import { type Flags, parsePlanOptions } from './options.ts'

/** The flags or inputs over the configuration file. What reads such a file loads only if there is one. */
export async function configure(
  flags: Flags,
  comparison: ComparedRevisions,
): Promise<Configuration> {
  const options = parsePlanOptions(flags)
  const copies = await locateConfig(options.config, comparison)
  if (!copies.base && !copies.head && options.ignore === undefined)
    return { options, findings: [], judge: (plan) => plan }
  return (await import('./config/resolve.ts')).resolveConfiguration(flags, copies, comparison)
}
