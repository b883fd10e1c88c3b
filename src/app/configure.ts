import { type ComparedRevisions, locateConfig } from './config/locate.ts'
import type { Configuration } from './config/resolve.ts'
import { type Flags, parsePlanOptions } from './options.ts'

/**
 * Lays the flags or inputs over the configuration. The parser is loaded only if there is a file.
 */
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
