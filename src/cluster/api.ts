import { cached } from '../lib/memo.ts'
import { at, isMap, type Json, listAt, textAt } from '../manifest/json.ts'
import { groupOf, type KubeObject, namespaceOf } from '../manifest/object.ts'
import { ClusterError } from '../system/errors.ts'
import type { Answer, ApiClient } from './client.ts'

export interface Resource {
  apiVersion: string
  kind: string
  plural: string
  namespaced: boolean
  shortNames: Json[]
}

export type ReadResult = KubeObject | 'forbidden' | undefined

/** Who a request is made as. */
export interface Sender {
  fieldManager?: string
  /** The user to impersonate. */
  as?: string | undefined
}

const FIELD_MANAGER = 'kustomize-controller'

const prefixOf = (apiVersion: string): string =>
  `${groupOf(apiVersion) ? '/apis' : '/api'}/${apiVersion}`

/** Reads a cluster and tries changes out. It has no way to write. */
export class Api {
  readonly client: ApiClient
  readonly #versions = new Map<string, Promise<Json[]>>()

  constructor(client: ApiClient) {
    this.client = client
  }

  #resourcesOf(apiVersion: string): Promise<Json[]> {
    return cached(this.#versions, apiVersion, async () => {
      const list = /^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9]+$/.test(apiVersion)
        ? await this.client.read(prefixOf(apiVersion))
        : undefined
      if (list === 'forbidden')
        throw new ClusterError(
          'The identity may not discover the API. Bind it to the ClusterRole system:discovery.',
        )
      if (apiVersion === 'v1' && !list)
        throw new ClusterError(
          'The server does not serve the core API. Check its address in the kubeconfig.',
        )
      return listAt(list, 'resources').filter(
        (resource) => !textAt(resource, 'name')?.includes('/'),
      )
    })
  }

  async resource(apiVersion: string, kind: string): Promise<Resource | undefined> {
    const found = (await this.#resourcesOf(apiVersion)).find(
      (resource) => textAt(resource, 'kind') === kind,
    )
    return found
      ? {
          apiVersion,
          kind,
          plural: textAt(found, 'name') ?? '',
          namespaced: at(found, 'namespaced') === true,
          shortNames: listAt(found, 'shortNames'),
        }
      : undefined
  }

  /** The kind in the version that the server prefers, or in any other that it serves. */
  async anyVersion(group: string, kind: string): Promise<Resource | undefined> {
    const described = /^[a-z0-9][a-z0-9.-]*$/.test(group)
      ? await this.client.read(`/apis/${group}`)
      : undefined
    for (const version of group === '' ? [{ groupVersion: 'v1' }] : listAt(described, 'versions')) {
      const resource = await this.resource(textAt(version, 'groupVersion') ?? '', kind)
      if (resource) return resource
    }
    return undefined
  }

  forgetDiscovery(apiVersion?: string): void {
    if (apiVersion) this.#versions.delete(apiVersion)
    else this.#versions.clear()
  }

  pathOf(
    { apiVersion, plural, namespaced }: Resource,
    namespace: string | undefined,
    name = '',
  ): string {
    // Dots too, or a name such as ".." would lead to another path.
    const segment = (text: string): string => (/^\.+$/.test(text) ? '-' : encodeURIComponent(text))
    return `${prefixOf(apiVersion)}${namespaced && namespace ? `/namespaces/${segment(namespace)}` : ''}/${plural}${name && `/${segment(name)}`}`
  }

  async get(
    resource: Resource | undefined,
    namespace: string | undefined,
    name: string,
  ): Promise<ReadResult> {
    return (resource &&
      (await this.client.read(this.pathOf(resource, namespace, name)))) as ReadResult
  }

  async list(resource: Resource | undefined, query = ''): Promise<KubeObject[] | 'forbidden'> {
    const list = resource && (await this.client.read(this.pathOf(resource, undefined) + query))
    return list === 'forbidden' ? list : (listAt(list, 'items').filter(isMap) as KubeObject[])
  }

  protected patch(
    resource: Resource,
    object: KubeObject,
    query: string,
    { fieldManager = FIELD_MANAGER, as }: Sender = {},
  ): Promise<Answer> {
    const path = `${this.pathOf(resource, namespaceOf(object), object.metadata.name)}?${query}fieldManager=${fieldManager}&force=true`
    return this.client.request(path, {
      method: 'PATCH',
      contentType: 'application/apply-patch+yaml',
      body: object,
      as,
    })
  }

  dryRun(resource: Resource, object: KubeObject, sender: Sender): Promise<Answer> {
    return this.patch(resource, object, 'dryRun=All&', sender)
  }

  dryRunDelete(
    resource: Resource,
    namespace: string | undefined,
    name: string,
    as: string | undefined,
  ): Promise<Answer> {
    return this.client.request(`${this.pathOf(resource, namespace, name)}?dryRun=All`, {
      method: 'DELETE',
      as,
    })
  }

  dryRunJsonPatch(resource: Resource, object: KubeObject, operations: Json[]): Promise<Answer> {
    const path = `${this.pathOf(resource, namespaceOf(object), object.metadata.name)}?dryRun=All&fieldManager=${FIELD_MANAGER}`
    return this.client.request(path, {
      method: 'PATCH',
      contentType: 'application/json-patch+json',
      body: operations,
    })
  }

  async kubernetesVersion(): Promise<string | undefined> {
    return textAt(await this.client.read('/version'), 'gitVersion')
  }

  /**
   * Each `group/version` and `group/version/Kind` outside the core group, as Helm's capabilities
   * list them.
   */
  async apiVersions(): Promise<string[]> {
    const discovery = await this.client.read(
      '/apis',
      'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json',
    )
    const aggregated = listAt(discovery, 'items').flatMap((group) =>
      listAt(group, 'versions').flatMap((version) => {
        const apiVersion = `${textAt(group, 'metadata', 'name')}/${textAt(version, 'version')}`
        return [
          apiVersion,
          ...listAt(version, 'resources').map(
            (resource) => `${apiVersion}/${textAt(resource, 'responseKind', 'kind')}`,
          ),
        ]
      }),
    )
    return [
      ...aggregated,
      ...listAt(discovery, 'groups').flatMap((group) =>
        listAt(group, 'versions').flatMap((version) => textAt(version, 'groupVersion') ?? []),
      ),
    ]
  }
}
