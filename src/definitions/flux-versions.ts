import type { ClusterState } from '../fleet/state.ts'
import type { Side } from '../lib/sides.ts'

/** The newest minor release of Flux 2 whose definitions flux-plan knows. */
export const NEWEST_FLUX = 9

/** The API versions that each minor release of Flux 2 stopped serving. */
const WITHDRAWN: Record<number, string> = {
  7: 'source/v1beta1 kustomize/v1beta1 helm/v2beta1 image/v1beta1 notification/v1beta1',
  8: 'source/v1beta2 kustomize/v1beta2 helm/v2beta2',
  9: 'image/v1beta2 notification/v1beta2',
}

/** The fields of `spec` that each minor release added, by the controllers' config/crd/bases. */
const ADDED: Record<number, Record<string, string>> = {
  4: {
    GitRepository: 'provider',
    HelmRelease: 'install.disableSchemaValidation upgrade.disableSchemaValidation',
  },
  5: {
    HelmRelease: 'install.disableTakeOwnership upgrade.disableTakeOwnership',
    Kustomization: 'deletionPolicy healthCheckExprs',
    Receiver: 'resourceFilter',
  },
  6: {
    GitRepository: 'sparseCheckout',
    Kustomization: 'decryption.serviceAccountName',
    Provider: 'commitStatusExpr serviceAccountName',
  },
  7: {
    Bucket: 'serviceAccountName',
    GitRepository: 'serviceAccountName',
    HelmRelease:
      'commonMetadata dependsOn.readyExpr install.strategy kubeConfig.configMapRef upgrade.strategy',
    Kustomization: 'dependsOn.readyExpr ignoreMissingComponents kubeConfig.configMapRef',
    Provider: 'proxySecretRef',
  },
  8: {
    HelmRelease: `healthCheckExprs install.serverSideApply rollback.serverSideApply
      upgrade.serverSideApply waitStrategy`,
  },
  9: {
    ArtifactGenerator: 'commonMetadata pathPattern',
    HelmRelease: 'postRenderStrategy upgrade.chartNameChangeStrategy valuesFrom.literal',
    ImageUpdateAutomation: 'git.commit.signingKey.type',
    Kustomization: 'buildMetadata ignore postBuild.substituteStrategy',
    OCIRepository: 'verify.trustedRootSecretRef',
    Receiver: 'oidcProviders resources.filter',
  },
}

/** The minor release of Flux 2 that a revision pins. Undefined for a range such as `2.x`. */
export function minorOf({ roots, workspace }: ClusterState, side: Side): number | undefined {
  const version = workspace.fluxVersion ?? roots[side]?.fluxVersion ?? ''
  const minor = /^[v~]?2\.(\d+)/.exec(version)?.[1]
  return minor === undefined ? undefined : Number(minor)
}

/** The API versions that an upgrade from one minor release to another withdraws. */
export function withdrawnBetween(from: number, to: number): string[] {
  return Object.entries(WITHDRAWN)
    .filter(([minor]) => from < Number(minor) && Number(minor) <= to)
    .flatMap(([, apis]) => apis.split(' '))
    .map((api) => api.replace('/', '.toolkit.fluxcd.io/'))
}

/** The keys, below `spec`, of each field that a kind gained after a minor release. */
export function fieldsAddedAfter(minor: number, kind: string): string[][] {
  return Object.entries(ADDED)
    .flatMap(([since, kinds]) => (Number(since) > minor && kinds[kind]?.split(/\s+/)) || [])
    .map((field) => field.split('.'))
}
