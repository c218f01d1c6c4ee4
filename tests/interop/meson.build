# NAME stands for NAME.test.js. They need `npm ci` in this folder, which ./dev test runs.
interop_tests = [
  'examples',
  'jsonrpc',
  'mcp',
  'mcp-consent',
  'mcp-jobs',
  'mcp-sandbox',
  'mcp-undo',
  'mcp-wire',
  'openrpc',
  'policy-schema',
  'socat',
]
foreach name : interop_tests
  test('interop-' + name, find_program('env'),
    args: ['node', '--test-reporter=tap', files(name + '.test.js')],
    env: {'SBX_TEST_BUILD': meson.project_build_root()},
    depends: [sbxd, sbx_init, sbx_proxy, sbxctl], suite: 'interop', timeout: 400)
endforeach
