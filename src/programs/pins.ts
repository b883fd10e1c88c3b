import { UserError } from '../system/errors.ts'

export type ToolName = 'kustomize' | 'helm' | 'kind' | 'kube-apiserver' | 'etcd'

export interface ProgramRelease {
  /** Names the folder in the cache. */
  name: string
  url: string
  algorithm: 'sha256' | 'sha512'
  /** Known in advance for the pinned versions on the usual platforms. */
  pinnedHash: string | undefined
  checksumUrl: string
  /** Each program's path inside the archive. Absent where the download is the program. */
  members?: Record<string, string>
}

export const PINNED = {
  kustomize: 'v5.8.1',
  helm: 'v4.2.4',
  helm3: 'v3.21.4',
  kind: 'v0.32.0',
  kubernetes: 'v1.36.2',
} as const

/**
 * For each minor version, the last node image published up to the pinned release of kind. Most
 * patches have no image.
 */
export const KIND_NODE_VERSIONS = [
  '1.28.15',
  '1.29.14',
  '1.30.13',
  '1.31.14',
  '1.32.11',
  '1.33.12',
  '1.34.8',
  '1.35.5',
  '1.36.1',
]

const HASHES: Record<string, string> = {
  'kustomize-v5.8.1-linux-amd64':
    '029a7f0f4e1932c52a0476cf02a0fd855c0bb85694b82c338fc648dcb53a819d',
  'helm-v4.2.4-linux-amd64': 'c306b46f719b0a4da32d0f78ee21bf90ce8d602f15b22ab753f0674d1670a7f3',
  'helm-v3.21.4-linux-amd64': '61f88ab166748cb19604d7884cb100ae9ccb13804ddeb98e08af167eacbb6a14',
  'kind-v0.32.0-linux-amd64': '50030de23cf40a18505f20426f6a8506bedf13c6e509244bd1fa9463721b0f54',
  'envtest-v1.36.2-linux-amd64':
    'ea743186c8a799f5cf8faf16969f86189d003cb7d130e0ac4b58789f1e5748dcf30ebe91c837a10d5ac415383da3e10b9e64d65785c938c23e739781cfb76f08',
  'envtest-v1.36.2-linux-arm64':
    '2d72ee985a8e262a3c57dc9f7f0fd891f6a8c7bf7ebaa2db6dc6d8eac8ae28181afe51c1f368b67756cdb40b10de9b205609e1726e5f27f7c6d824dd9c6649ac',
  'envtest-v1.36.2-darwin-amd64':
    'b4fe9f973cd1992e3880f8b230ed32c0c243b83371591e3e3315f4404df2cdbef8ee94eeb9bb245b7e5feb987d5c4a76c43e0877654ab73f00d7bbc2b9984514',
  'envtest-v1.36.2-darwin-arm64':
    '9278f9e5af556b2f1f2d139769c1f0d717c7b4426917fdebdba898bcb725a916e4910d6160886194ff9be9589ea7c5c32c2b8ae0754703874b7c8ba8ddfc41ce',
}

const SIGS = 'https://github.com/kubernetes-sigs'
export const ENVTEST_INDEX =
  'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml'

export function platform(): { os: string; arch: string } {
  const arch = { x64: 'amd64', arm64: 'arm64' }[process.arch as string]
  if (!arch || !['linux', 'darwin'].includes(process.platform))
    throw new UserError(`no release is known for ${process.platform} on ${process.arch}`)
  return { os: process.platform, arch }
}

const pinnedVersion = (tool: ToolName): string =>
  tool === 'kube-apiserver' || tool === 'etcd' ? PINNED.kubernetes : PINNED[tool]

/** `version` begins with `v`. For kube-apiserver and etcd it is the version of Kubernetes. */
export function releaseOf(tool: ToolName, version = pinnedVersion(tool)): ProgramRelease {
  const { os, arch } = platform()
  const identity = (product: string): Pick<ProgramRelease, 'name' | 'pinnedHash'> => {
    const name = `${product}-${version}-${os}-${arch}`
    return { name, pinnedHash: HASHES[name] }
  }
  if (tool === 'kustomize') {
    const folder = `${SIGS}/kustomize/releases/download/kustomize%2F${version}`
    const url = `${folder}/kustomize_${version}_${os}_${arch}.tar.gz`
    return {
      ...identity(tool),
      url,
      algorithm: 'sha256',
      checksumUrl: `${folder}/checksums.txt`,
      members: { kustomize: 'kustomize' },
    }
  }
  if (tool === 'helm') {
    const url = `https://get.helm.sh/helm-${version}-${os}-${arch}.tar.gz`
    return {
      ...identity(tool),
      url,
      algorithm: 'sha256',
      checksumUrl: `${url}.sha256`,
      members: { helm: `${os}-${arch}/helm` },
    }
  }
  if (tool === 'kind') {
    const url = `${SIGS}/kind/releases/download/${version}/kind-${os}-${arch}`
    return {
      ...identity(tool),
      url,
      algorithm: 'sha256',
      checksumUrl: `${url}.sha256sum`,
    }
  }
  const envtest = identity('envtest')
  return {
    ...envtest,
    url: `${SIGS}/controller-tools/releases/download/envtest-${version}/${envtest.name}.tar.gz`,
    algorithm: 'sha512',
    checksumUrl: ENVTEST_INDEX,
    members: Object.fromEntries(
      ['kube-apiserver', 'etcd', 'kubectl'].map((program) => [
        program,
        `controller-tools/envtest/${program}`,
      ]),
    ),
  }
}
