# bash completion for sbxctl, which says what can come next.
# shellcheck shell=bash

_sbxctl_add() {
    local candidate
    while IFS=$'\t' read -r candidate _; do
        [[ -z $candidate ]] || COMPREPLY+=("$candidate")
    done
}

_sbxctl_paths() {
    compopt -o filenames 2>/dev/null
    _sbxctl_add < <(compgen "$1" -- "$2")
}

_sbxctl() {
    # Bash splits words at "=" and ":". Those with no space between them are joined again.
    local line=${COMP_LINE:0:COMP_POINT} words=() starts=() i word answer kind
    for ((i = 0; i <= COMP_CWORD; i++)); do
        if ((i == 0)) || [[ $line == [[:space:]]* ]]; then
            words+=("")
            starts+=("$i")
        fi
        line=${line#"${line%%[![:space:]]*}"}
        word=${COMP_WORDS[i]-}
        ((i < COMP_CWORD)) || word=$line
        words[${#words[@]} - 1]+=$word
        line=${line:${#word}}
    done

    COMPREPLY=()
    answer=$("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null) || return
    kind=${answer%%$'\n'*}
    case $kind in
    words) _sbxctl_add <<<"${answer#words}" ;;
    files) _sbxctl_paths -f "$2" ;;
    directories) _sbxctl_paths -d "$2" ;;
    command\ *)
        i=${starts[${kind#command }]}
        if declare -F _command_offset >/dev/null; then
            _command_offset "$i"
        elif ((i == COMP_CWORD)); then
            _sbxctl_paths -c "$2"
        else
            _sbxctl_paths -f "$2"
        fi
        ;;
    esac
}

complete -F _sbxctl sbxctl
