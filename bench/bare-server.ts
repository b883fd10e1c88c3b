// A baseline: starts an API server as flux-plan does, and stops it as soon as it is ready.
import { startSandbox } from '../src/cluster/sandbox.ts'

await (await startSandbox({ offline: true, kubernetesVersion: undefined })).remove()
