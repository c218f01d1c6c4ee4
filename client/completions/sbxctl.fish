# fish completion for sbxctl, which says what can come next.

function __sbxctl_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -e words[1]
    type -q $program; or return
    set -l answer ($program __complete $words "$typed" 2>/dev/null)
    set -l flag (string match -r -- '^--[^=]*=' "$typed")
    set -l value (string replace -r -- '^--[^=]*=' '' "$typed")

    switch "$answer[1]"
        case words
            set -e answer[1]
            printf '%s\n' "$flag"$answer
        case files
            printf '%s\n' "$flag"(__fish_complete_path "$value")
        case directories
            printf '%s\n' "$flag"(__fish_complete_directories "$value" '')
        case 'command *'
            set -l first (string replace 'command ' '' -- $answer[1])
            complete -C (string join ' ' -- (string escape -- $words[$first..-1]) "$typed")
    end
end

complete -c sbxctl -f -a '(__sbxctl_complete)'
