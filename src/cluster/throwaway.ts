import type { KubeObject } from '../manifest/object.ts'
import { type Finding, warning } from '../plan/finding.ts'
import { Api, type Resource } from './api.ts'
import type { Answer, ApiClient } from './client.ts'

export interface ThrowawayOptions {
  offline: boolean
  /** `1.34` or `1.34.1`. */
  kubernetesVersion: string | undefined
}

/** Any patch is as asked where only a minor version was. */
export function versionFindings(
  { kubernetesVersion: asked }: ThrowawayOptions,
  used: string | undefined,
): Finding[] {
  if (!asked || !used || `${used}.`.startsWith(`${asked}.`)) return []
  const message = `Kubernetes ${asked} is not available as a throwaway cluster, so the nearest release, ${used}, checked this plan.`
  return [
    warning('nearest-version', message, {
      remedy: `Set kubernetes-version to ${used.replace(/\.\d+$/, '')} to accept any patch.`,
    }),
  ]
}

/** A cluster that this run started. It is the only kind that can be written to. */
export class ThrowawayApi extends Api {
  /** What the plan should say about how it was started. */
  readonly findings: readonly Finding[]
  readonly #remove: () => Promise<void>

  constructor(client: ApiClient, remove: () => Promise<void>, findings: readonly Finding[]) {
    super(client)
    this.findings = findings
    this.#remove = remove
  }

  apply(resource: Resource, object: KubeObject, fieldManager?: string): Promise<Answer> {
    return this.patch(resource, object, '', { fieldManager })
  }

  setStatus(resource: Resource, object: KubeObject, status: KubeObject[string]): Promise<Answer> {
    const path = `${this.pathOf(resource, String(object.metadata.namespace), object.metadata.name)}/status`
    return this.client.request(path, {
      method: 'PATCH',
      contentType: 'application/merge-patch+json',
      body: { status },
    })
  }

  delete(resource: Resource, namespace: string | undefined, name: string): Promise<Answer> {
    const path = `${this.pathOf(resource, namespace, name)}?propagationPolicy=Background`
    return this.client.request(path, { method: 'DELETE' })
  }

  async remove(): Promise<void> {
    await this.client.close()
    await this.#remove()
  }
}
