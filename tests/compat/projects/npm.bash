# shellcheck shell=bash
needs() { echo node vite; }

versions() {
    echo "npm $(npm --version), Node $(version_of node --version)," \
        "Vite $(version_of npx vite --version), Vitest $(version_of npx vitest --version)"
}

setup() {
    printf '%s\n' update-notifier=false audit=false fund=false ignore-scripts=true \
        '//other.test/:_authToken=made-up' >~/.npmrc
    cp -a "$TOOLS/vite/project/." .
    write src/App.test.tsx <<'END'
import { renderToString } from 'react-dom/server'
import { expect, test } from 'vitest'
import App from './App'

test('renders', () => expect(renderToString(<App />)).toContain('<button'))
END
    mkdir library
    (cd library && npm_project && npm install old)
}

steps() {
    offline "create-vite's react-ts build" - 'npm run build' \
        'find dist -type f | sort | xargs sha256sum'
    offline Vitest - 'npx vitest run --reporter=json --outputFile=tests.json' \
        'jq -e "select(.numPassedTests == 1) | .success" tests.json'
    offline 'settings in .npmrc' - true 'npm config get ignore-scripts'
    cd library || return
    npm_steps 'npm ci --offline' 'npm install' node
}
