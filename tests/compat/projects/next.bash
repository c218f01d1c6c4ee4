# shellcheck shell=bash
needs() { echo node next; }
versions() { echo "Next $(version_of next --version)"; }
setting NEXT_TELEMETRY_DISABLED=1

page() {
    write app/page.js <<<"export default function Page() { return <h1>$1</h1>; }"
}

setup() {
    cp -a "$TOOLS/next/." .
    write app/layout.js <<'END'
export default function Layout({ children }) { return <html><body>{children}</body></html>; }
END
}

steps() {
    local heading='grep -o "<h1>[a-z]*</h1>" .next/server/app/index.html'
    page first
    offline 'first build' next 'node_modules/.bin/next build' "$heading"
    page second
    offline 'second build' next 'node_modules/.bin/next build' "$heading"
}
