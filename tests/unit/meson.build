# One program a module. Each folder adds `name: [sources]` entries to unit_tests.
unit_tests = {}
tree = files('tree.c')
foreach part : ['base', 'classify', 'net', 'policy', 'filter', 'plan', 'os', 'survey', 'enforce', 'wire',
  'undo']
  subdir(part)
endforeach

unit_main = static_library('unit-main', 'main.c', dependencies: [core, libcheck])
foreach name, sources : unit_tests
  test(name,
    executable('test-' + name, sources, link_with: unit_main, dependencies: [core, libcheck]),
    suite: 'unit', timeout: 300)
endforeach

test('marked',
  executable('test-marked', 'client/test-marked.c', link_with: unit_main,
    dependencies: [ctl, libcheck]),
  suite: 'unit', timeout: 300)

test('wording',
  executable('test-wording', 'client/test-wording.c', link_with: unit_main,
    dependencies: [ctl, libcheck]),
  suite: 'unit', timeout: 300)
