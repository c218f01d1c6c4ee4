# shellcheck shell=bash
needs() { echo node playwright chromium; }

versions() {
    echo "Playwright $(version_of playwright-core --version)," \
        "Chromium $(chromium --version 2>/dev/null | version_of cat)"
}

# Debian's Chromium is linked at the place to which `playwright install` downloads its own.
setup() {
    local browser
    cp -a "$TOOLS/playwright/." .
    browser=$(node -p 'require("playwright-core").chromium.executablePath()')
    mkdir -p "${browser%/*}"
    ln -s /usr/bin/chromium "$browser"
    write click.mjs <<'END'
import { once } from 'node:events';
import { createServer } from 'node:http';
import { chromium } from 'playwright-core';

const server = createServer((request, response) => {
    response.setHeader('Content-Type', 'text/html');
    response.end('<button onclick="this.textContent = 6 * 7">Ask</button>');
}).listen(0, '127.0.0.1');
await once(server, 'listening');
const browser = await chromium.launch({ channel: 'chromium', args: ['--disable-quic'] });
const page = await browser.newPage();
await page.goto(`http://127.0.0.1:${server.address().port}/`);
await page.click('button');
console.log(await page.textContent('button'));
await browser.close();
server.close();
END
}

steps() {
    offline "host's browser, on a page that the test serves" - 'node click.mjs >answer' \
        'grep -x 42 answer'
}
