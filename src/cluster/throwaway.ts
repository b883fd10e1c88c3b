import type { KubeObject } from '../manifest/object.ts'
import { Api, type Resource } from './api.ts'
import type { Answer, ApiClient } from './client.ts'

export interface ThrowawayOptions {
  offline: boolean
  /** `1.34` or `1.34.1`. */
  kubernetesVersion: string | undefined
}

/** A cluster that this run started. It is the only kind that can be written to. */
export class ThrowawayApi extends Api {
  readonly #remove: () => Promise<void>

  constructor(client: ApiClient, remove: () => Promise<void>) {
    super(client)
    this.#remove = remove
  }

  apply(resource: Resource, object: KubeObject): Promise<Answer> {
    return this.patch(resource, object, '')
  }

  setStatus(resource: Resource, object: KubeObject, status: KubeObject[string]): Promise<Answer> {
    const path = `${this.pathOf(resource, String(object.metadata.namespace), object.metadata.name)}/status`
    return this.client.request(path, { method: 'PATCH', contentType: 'application/merge-patch+json', body: { status } })
  }

  async remove(): Promise<void> {
    await this.client.close()
    await this.#remove()
  }
}
