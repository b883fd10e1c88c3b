export const SHELLS = ['bash', 'zsh', 'fish'] as const
export type Shell = (typeof SHELLS)[number]

export interface CompletedFlag {
  name: string
  description: string
  /** Undefined for a switch. Empty if any value will do, for which paths are offered. */
  choices: readonly string[] | undefined
}

export interface CompletedCommand {
  name: string
  description: string
  flags: CompletedFlag[]
  /** The choices for its argument, where it has fixed ones. */
  choices: readonly string[]
}

const wordsOf = ({ flags, choices }: CompletedCommand): string =>
  [...choices, ...flags.map(({ name }) => `--${name}`), '--help'].join(' ')

function forBash(commands: readonly CompletedCommand[]): string {
  const valued = new Map(
    commands.flatMap(({ flags }) =>
      flags.flatMap(({ name, choices }) => (choices ? [[name, choices] as const] : [])),
    ),
  )
  const afterFlag = [...valued].map(([name, choices]) =>
    choices.length > 0
      ? `    *' --${name}') words='${choices.join(' ')}' ;;`
      : `    *' --${name}') return ;;`,
  )
  const afterCommand = commands.map((each) => `    '${each.name} '*) words='${wordsOf(each)}' ;;`)
  return `_flux_plan() {
  local words current=\${COMP_WORDS[COMP_CWORD]}
  COMPREPLY=()
  case "\${COMP_WORDS[1]} \${COMP_WORDS[COMP_CWORD-1]}" in
${[...afterFlag, ...afterCommand].join('\n')}
  esac
  [[ $COMP_CWORD == 1 ]] && words='${commands.map(({ name }) => name).join(' ')} --help --version'
  # Without a dash or a letter, an argument is more likely a path than a flag.
  [[ -z $current && $words == --* ]] && return
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _flux_plan flux-plan
`
}

const summaryOf = (description: string): string =>
  description.replace(/[.:] .*| \(.*/, '').replace(/['[\]\\]/g, '')

function forZsh(commands: readonly CompletedCommand[]): string {
  const specOf = ({ name, description, choices }: CompletedFlag): string => {
    const action = choices?.length ? `(${choices.join(' ')})` : '_files'
    return `'*--${name}${choices ? '=' : ''}[${summaryOf(description)}]${choices ? `:value:${action}` : ''}'`
  }
  const cases = commands.map(({ name, flags, choices }) => {
    const argument = choices.length > 0 ? `'1:value:(${choices.join(' ')})'` : `'*:name:_files'`
    return `    ${name}) _arguments ${[...flags.map(specOf), argument].join(' \\\n      ')} ;;`
  })
  const described = commands.map(({ name, description }) => `'${name}:${summaryOf(description)}'`)
  return `_flux_plan() {
  local -a subcommands=(${described.join(' ')})
  if (( CURRENT == 2 )); then _describe command subcommands; return; fi
  shift words; (( CURRENT-- ))
  case $words[1] in
${cases.join('\n')}
  esac
}
compdef _flux_plan flux-plan
`
}

function forFish(commands: readonly CompletedCommand[]): string {
  const lines = commands.flatMap(({ name, description, flags, choices }) => {
    const within = `-n '__fish_seen_subcommand_from ${name}'`
    const argumentOf = (values: CompletedFlag['choices']): string =>
      values?.length ? ` -x -a '${values.join(' ')}'` : values ? ' -r' : ''
    return [
      `-n __fish_use_subcommand -f -a ${name} -d '${summaryOf(description)}'`,
      ...(choices.length > 0 ? [within + argumentOf(choices)] : []),
      ...flags.map(
        (flag) =>
          `${within} -l ${flag.name}${argumentOf(flag.choices)} -d '${summaryOf(flag.description)}'`,
      ),
    ]
  })
  return lines.map((line) => `complete -c flux-plan ${line}\n`).join('')
}

export function completionScript(shell: Shell, commands: readonly CompletedCommand[]): string {
  return { bash: forBash, zsh: forZsh, fish: forFish }[shell](commands)
}
