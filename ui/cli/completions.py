"""`reprise completions`: scripts for the shells, which ask Reprise at each tab.

A script holds no flag or command of its own, so one that was saved long ago stays right.
`completer.print_completions` answers them.
"""

import argparse

from reprise.ui.output import DONE

_BASH = r"""
_reprise() {
    local kind line lines=()
    COMPREPLY=()
    {
        read -r kind
        while IFS= read -r line; do lines+=("$line"); done
    } < <(command reprise completions --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
    for line in "${lines[@]}"; do
        if [[ $COMP_TYPE == 63 && ${#lines[@]} -gt 1 ]]; then  # they are only being listed
            printf -v line '%-20s %s' "${line%%$'\t'*}" "${line#*$'\t'}"
        else
            printf -v line %q "${line%%$'\t'*}"
        fi
        COMPREPLY+=("$line")
    done
    case $kind in
        files) compopt -o default ;;
        folders) compopt -o plusdirs ;;
        words) compopt -o nosort ;;
    esac 2>/dev/null
}
complete -F _reprise reprise
"""

_ZSH = r"""
#compdef reprise
_reprise() {
    local -a lines described
    local line result=1
    lines=("${(@f)$(command reprise completions --complete \
        "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
    for line in "${(@)lines[2,-1]}"; do
        line=${line//\\/\\\\}
        described+=("${${line%%$'\t'*}//:/\\:}:${line#*$'\t'}")
    done
    _describe -V reprise described && result=0
    case $lines[1] in
        files) compset -P '--*='; _files && result=0 ;;
        folders) _path_files -/ && result=0 ;;
    esac
    return result
}
if [[ $funcstack[1] == _reprise ]]; then _reprise "$@"; else compdef _reprise reprise; fi
"""

_FISH = r"""
function __reprise_complete
    set -l before (commandline -opc)
    set -l word (commandline -ct)
    set -l lines (command reprise completions --complete $before[2..] "$word" 2>/dev/null)
    string join -- \n $lines[2..]
    switch "$lines[1]"
        case files
            __fish_complete_path "$word"
        case folders
            __fish_complete_directories "$word"
    end
end
complete -c reprise -e
complete -c reprise -f -k -a '(__reprise_complete)'
"""

_SCRIPTS = {"bash": _BASH, "zsh": _ZSH, "fish": _FISH}


def run(given: argparse.Namespace) -> int:
    print(_SCRIPTS[given.shell].strip())
    return DONE
