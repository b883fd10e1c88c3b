import { resolve } from 'node:path'
import type { SecureContextOptions } from 'node:tls'
import { at, type Json, listAt, textAt, textsAt, toJsonText } from '../manifest/json.ts'
import { tryParseYaml } from '../manifest/yaml.ts'
import { UserError } from '../system/errors.ts'
import { inherited, run } from '../system/process.ts'

const EXTENSION = 'client.authentication.k8s.io/exec'
const CLUSTER_FIELDS = [
  'server',
  'tls-server-name',
  'insecure-skip-tls-verify',
  'proxy-url',
  'disable-compression',
]

/**
 * What `provideClusterInfo` tells a plugin of a kubeconfig's cluster (client-go's rest/exec.go).
 */
export function clusterInfo(cluster: Json | undefined, ca: SecureContextOptions['ca']): Json {
  const extension = listAt(cluster, 'extensions').find((each) => textAt(each, 'name') === EXTENSION)
  const fields = [
    ...CLUSTER_FIELDS.map((field) => [field, at(cluster, field)]),
    ['certificate-authority-data', ca && Buffer.from(String(ca)).toString('base64')],
    ['config', at(extension, 'extension')],
  ]
  return Object.fromEntries(fields.filter(([, value]) => value))
}

/**
 * The `status` that a plugin answers with. The client library would set no time limit, and would
 * not tell the plugin what it is asked for.
 */
export async function runExecPlugin(exec: Json, folder: string, cluster: Json): Promise<Json> {
  const command = textAt(exec, 'command') ?? ''
  const info = {
    apiVersion: at(exec, 'apiVersion'),
    kind: 'ExecCredential',
    spec: { interactive: false, ...(at(exec, 'provideClusterInfo') === true && { cluster }) },
  }
  const own = Object.fromEntries(
    listAt(exec, 'env').map((entry) => [textAt(entry, 'name'), String(at(entry, 'value') ?? '')]),
  )
  const env = { ...inherited(/^(?!INPUT_)/), ...own, KUBERNETES_EXEC_INFO: toJsonText(info) }
  const program = command.includes('/') ? resolve(folder, command) : command
  const result = await run(program, textsAt(exec, 'args'), { env })
  const status = result.ok ? at(tryParseYaml(result.stdout.toString())[0], 'status') : undefined
  // What a plugin prints may hold a credential, on either stream.
  const outcome = result.ok ? 'gave no credentials' : 'failed'
  if (!status)
    throw new UserError(`the exec plugin ${command} ${outcome}; run it yourself to see why`)
  return status
}
