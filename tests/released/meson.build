# library.test.mjs runs these.
released_programs = [
  executable('client', 'client.c', include_directories: root, link_with: libsbx),
  executable('abi-released', 'abi.c', include_directories: root),
  executable('abi-today', 'abi.c', include_directories: root, c_args: '-DTODAY'),
]
foreach name : ['commands', 'library', 'mcp', 'protocol', 'stored']
  test('released-' + name, find_program('env'),
    args: ['node', '--test-reporter=tap', files(name + '.test.mjs')],
    env: {'SBX_TEST_BUILD': meson.project_build_root()},
    depends: [sbxd, sbx_init, sbx_proxy, sbxctl, released_programs], suite: 'released', timeout: 400)
endforeach
