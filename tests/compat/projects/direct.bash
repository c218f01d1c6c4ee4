# shellcheck shell=bash
# Clients that obey no proxy variable, and reach registry.test by its name alone.
needs() { echo go postgresql sshd; }
versions() {
    echo "OpenSSH $(version_of ssh -V), psql $(version_of psql --version)," \
        "Node $(version_of node --version), Go $(version_of go version)"
}

# usage: postgres_tool NAME ARGUMENT..., which Debian keeps off PATH
postgres_tool() {
    local programs=(/usr/lib/postgresql/*/bin/"$1")
    "${programs[-1]}" "${@:2}"
}

setup() {
    write "$REGISTRY_FILES/hello" <<<hello
    write /tmp/get/main.go <<'END'
package main
import ("io"; "net/http"; "os")
func main() {
    // A transport of one's own has no proxy.
    answer, err := (&http.Client{Transport: &http.Transport{}}).Get(os.Args[1])
    if err != nil { panic(err) }
    io.Copy(os.Stdout, answer.Body)
}
END
    go telemetry off
    CGO_ENABLED=0 GOTOOLCHAIN=local go build -o get /tmp/get/main.go

    # The servers' files are outside the home directory, which must not change.
    local servers=$REGISTRY_FILES
    postgres_tool initdb --no-sync --auth trust "$servers/database"
    ssh-keygen -q -t ed25519 -N '' -f "$servers/host"
    ssh-keygen -q -t ed25519 -N '' -f "$servers/user"
    echo "[registry.test]:2222 $(<"$servers/host.pub")" >known_hosts
    git init -q "$servers/remote"
    write "$servers/remote/file" <<<cloned
    git -C "$servers/remote" add file
    git -C "$servers/remote" -c user.name=a -c user.email=a@example.invalid commit -qm first
}

# usage: reach LABEL PORT SCRIPT
reach() {
    offline "$1" - "$3 >out" 'cat out' --allow-host "registry.test:$2" --allow-host "127.0.0.1:$2"
}

steps() {
    local servers=$REGISTRY_FILES
    local ssh="ssh -F none -p 2222 -i $servers/user -o UserKnownHostsFile=$PWD/known_hosts"
    /usr/sbin/sshd -f /dev/null -h "$servers/host" -o ListenAddress=127.0.0.1:2222 \
        -o StrictModes=no -o PidFile=none -o "AuthorizedKeysFile=$servers/user.pub"
    postgres_tool pg_ctl start -D "$servers/database" -o '-k /tmp -p 5432'
    reach ssh 2222 "$ssh registry.test echo hello"
    reach 'git over ssh' 2222 "GIT_SSH_COMMAND='$ssh' git clone -q \
        ssh://registry.test$servers/remote /tmp/copy; cat /tmp/copy/file"
    reach psql 5432 "psql -h registry.test -Atc 'select 6 * 7' postgres"
    postgres_tool pg_ctl stop -D "$servers/database"
    online "Node's fetch" - "env -u NODE_USE_ENV_PROXY node -e \
        'fetch(\"$REGISTRY/hello\").then(r => r.text()).then(console.log)' >out" 'cat out'
    online 'a static Go program' - "./get $REGISTRY/hello >out" 'cat out'
}
