"""Completion scripts. They hold every word, so that a Tab starts no Python."""

import re
import shlex
from collections.abc import Iterator

from facetool.cli.shell.outline import Command, Option


def bash(root: Command) -> Iterator[str]:
    paths = "|".join(shlex.quote(" ".join(command.words)) for command in root.walk())
    yield "_facetool() {"
    yield "  local now=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]} command=facetool word words flags"
    yield "  if [[ $now == = ]]; then now=; elif [[ $before == = ]]; then before=${COMP_WORDS[COMP_CWORD-2]}; fi"
    yield '  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do'
    yield f'    case "$command $word" in {paths}) command+=" $word" ;; esac'
    yield "  done"
    yield "  case $command in"
    for command in root.walk():
        words, flags = [child.words[-1] for child in command.children] + command.choices, []
        yield f"    {shlex.quote(' '.join(command.words))})"
        for option in command.options:
            flags += option.flags
        yield f"      words={shlex.quote(' '.join(words))} flags={shlex.quote(' '.join(flags))}"
        for option in (option for option in command.options if option.choices):
            choices = shlex.quote(" ".join(option.choices))
            yield f"      case $before in {'|'.join(option.flags)}) words={choices} ;; esac"
        yield "      ;;"
    yield "  esac"
    yield "  [[ $now == -* ]] && words=$flags"
    yield '  COMPREPLY=($(compgen -W "$words" -- "$now"))'
    yield "}"
    yield "complete -o default -F _facetool facetool"


def zsh(root: Command) -> Iterator[str]:
    for command in root.walk():
        name = "_" + "_".join(command.words)
        specs = [_zsh_option(flag, option) for option in command.options for flag in option.flags]
        specs += ["1:command:->command", "*::argument:->argument"] * bool(command.children)
        specs += ["*:file:_files"] * command.takes_files + [f"1:name:({' '.join(command.choices)})"] * bool(
            command.choices
        )
        yield f"{name}() {{"
        yield from ["  local context state state_descr line", "  typeset -A opt_args"] * bool(command.children)
        yield "  _arguments \\\n    " + " \\\n    ".join(map(shlex.quote, specs))
        if command.children:
            described = " ".join(shlex.quote(f"{child.words[-1]}:{child.summary}") for child in command.children)
            yield "  case $state in"
            yield f"    command) local -a names=({described}); _describe command names ;;"
            yield f"    argument) (( $+functions[{name}_$words[1]] )) && {name}_$words[1] ;;"
            yield "  esac"
        yield "}"
    yield "if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _facetool; else compdef _facetool facetool; fi"


def _zsh_option(flag: str, option: Option) -> str:
    action = f"({' '.join(option.choices)})" if option.choices else "_files" if option.takes_files else " "
    summary = re.sub(r"([][\\])", r"\\\1", option.summary)
    return f"*{flag}{'=' * flag.startswith('--')}[{summary}]:value:{action}" if option.value else f"{flag}[{summary}]"


def fish(root: Command) -> Iterator[str]:
    yield "function __facetool_is"
    yield "    set -l command facetool"
    yield "    for word in (commandline -opc)[2..]"
    yield f'        contains -- "$command $word" {" ".join(_quoted(" ".join(one.words)) for one in root.walk())}'
    yield '        and set command "$command $word"'
    yield "    end"
    yield '    test "$command" = "$argv"'
    yield "end"
    for command in root.walk():
        start = f"complete -c facetool -n '__facetool_is {' '.join(command.words)}'"
        yield from [f"{start} -f"] * (not command.takes_files)
        yield from (f"{start} -a {choice}" for choice in command.choices)
        yield from (f"{start} -a {child.words[-1]} -d {_quoted(child.summary)}" for child in command.children)
        for option in command.options:
            flags = " ".join(f"-l {flag[2:]}" if flag[1] == "-" else f"-s {flag[1]}" for flag in option.flags)
            value = " -rF" if option.takes_files else f" -x -a '{' '.join(option.choices)}'" * bool(option.value)
            yield f"{start} {flags}{value} -d {_quoted(option.summary)}"


def _quoted(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def script(shell: str, root: Command) -> str:
    lines = {"bash": bash, "zsh": zsh, "fish": fish}[shell](root)
    return "\n".join([*["#compdef facetool"] * (shell == "zsh"), f"# From `facetool completions {shell}`.", *lines, ""])
