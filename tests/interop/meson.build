# NAME stands for NAME.test.js. They need `npm ci` in this folder, which ./dev test runs.
foreach name : ['examples', 'jsonrpc', 'mcp', 'mcp-sandbox', 'mcp-wire', 'openrpc', 'socat']
  test('interop-' + name, find_program('env'),
    args: ['node', '--test-reporter=tap', files(name + '.test.js')],
    env: {'SBX_TEST_BUILD': meson.project_build_root()},
    depends: [sbxd, sbx_init, sbxctl], suite: 'interop', timeout: 400)
endforeach
