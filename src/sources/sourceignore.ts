import { type FileTree, parentOf, textOf } from '../files/tree.ts'
import { compileGlob, compilePathGlob } from '../lib/glob.ts'

const VCS = '.git/ .gitignore .gitmodules .gitattributes'
const DEFAULTS = `*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip
  .github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml
  **/.goreleaser.yml **/.sops.yaml **/.flux.yaml`

interface IgnorePattern {
  restores: boolean
  reason: string
  matches(segments: readonly string[], isDirectory: boolean): boolean
}

function parseRule(line: string, directory: string, origin: string): IgnorePattern {
  const restores = line.startsWith('!')
  const trimmed = (restores ? line.slice(1) : line).replace(/(?<!\\) +$/, '')
  const onlyDirectories = trimmed.endsWith('/')
  const pattern = onlyDirectories ? trimmed.slice(0, -1) : trimmed
  const segments = pattern.includes('/')
    ? pattern.split('/').filter(Boolean)
    : ['**', pattern.replace(/^\*\*$/, '*')]
  // A trailing `**` stands for what is inside, not for the directory itself.
  const matchedLengths = compilePathGlob(segments.at(-1) === '**' ? [...segments, '*'] : segments)
  const prefix = directory === '' ? [] : directory.split('/')
  // Most paths are told apart by this alone, at a fraction of the cost.
  const named = segments.filter((segment) => segment !== '**').map(compileGlob)
  return {
    restores,
    reason: `${origin} excludes it (${line})`,
    matches(path, isDirectory) {
      if (
        !named.every((matches) => path.some(matches)) ||
        prefix.some((part, index) => part !== path[index])
      )
        return false
      const parts = path.slice(prefix.length)
      return matchedLengths(parts).some(
        (length) => length > 0 && (!onlyDirectories || isDirectory || length < parts.length),
      )
    },
  }
}

function parseRules(text: string, directory: string, origin: string): IgnorePattern[] {
  const lines = text.split(/\r?\n/).filter((line) => line.trim() !== '' && !line.startsWith('#'))
  return lines.map((line) => parseRule(line, directory, origin))
}

const builtIn = (patterns: string): IgnorePattern[] =>
  parseRules(patterns.replace(/\s+/g, '\n'), '', "Flux's default ignore list")

/**
 * Each file is judged on its own and the last match wins, so unlike in Git `!` can restore one
 * below an excluded directory.
 */
function whyExcluded(
  rules: IgnorePattern[],
  path: string,
  isDirectory: boolean,
): string | undefined {
  const segments = path.split('/')
  const rule = rules.findLast((candidate) => candidate.matches(segments, isDirectory))
  return rule?.restores === false ? rule.reason : undefined
}

function userRules(
  tree: FileTree,
  isRuleFile: (path: string) => boolean,
  specIgnore: string | undefined,
): IgnorePattern[] {
  const files = [...tree.files]
    .filter(([path]) => isRuleFile(path))
    .sort(([a], [b]) => a.length - b.length)
  const fromFiles = files.flatMap(([path, file]) => parseRules(textOf(file), parentOf(path), path))
  return [...fromFiles, ...parseRules(specIgnore ?? '', '', "the source's spec.ignore")]
}

/**
 * What a GitRepository or OCIRepository keeps. One rule of the user's switches the default list
 * off.
 */
export function applyGitIgnoreRules(tree: FileTree, specIgnore: string | undefined): FileTree {
  const own = userRules(
    tree,
    (path) => path === '.sourceignore' || path.endsWith('/.sourceignore'),
    specIgnore,
  )
  const rules = [...builtIn(VCS), ...(own.length > 0 ? own : builtIn(DEFAULTS))]
  return tree.without(
    (path) => whyExcluded(rules, path, false),
    (path) => whyExcluded(rules, path, true) === undefined,
  )
}

/** What a Bucket keeps: no defaults, and only the top `.sourceignore`. */
export function applyBucketIgnoreRules(tree: FileTree, specIgnore: string | undefined): FileTree {
  const rules = userRules(tree, (path) => path === '.sourceignore', specIgnore)
  return tree.without((path) => whyExcluded(rules, path, false))
}
