# NAME stands for fuzz-NAME.c and its inputs in seeds/NAME/.
fuzz_targets = [
  'chunked',
  'classify',
  'dns',
  'echo',
  'frame',
  'gitlinks',
  'host',
  'http',
  'name-files',
  'output',
  'params',
  'policy',
  'requests',
  'rpc',
  'settings',
  'socks',
  'swap',
]

fuzz_replay = static_library('fuzz-replay', 'replay.c', dependencies: core)
foreach name : fuzz_targets
  test('replay-' + name,
    executable('replay-' + name, 'fuzz-@0@.c'.format(name),
      link_with: fuzz_replay, dependencies: core),
    args: meson.current_source_dir() / 'seeds' / name, suite: 'unit')
endforeach

if get_option('fuzz')
  if cc.get_id() != 'clang'
    error('-Dfuzz=true needs libFuzzer: set up a new build directory with CC=clang')
  endif
  fuzz_core = static_library('sbxcore-fuzz', core_sources, c_args: '-fsanitize=fuzzer-no-link',
    include_directories: root, dependencies: [jansson, parsers, seccomp])
  fuzzers = []
  foreach name : fuzz_targets
    fuzzer = executable('fuzz-' + name, 'fuzz-@0@.c'.format(name),
      c_args: '-fsanitize=fuzzer', link_args: '-fsanitize=fuzzer', link_with: fuzz_core,
      include_directories: root, dependencies: [jansson, parsers, seccomp])
    fuzzers += fuzzer
    test('fuzz-' + name, find_program('run.sh'),
      args: [fuzzer, meson.current_source_dir() / 'seeds' / name], suite: 'fuzz', timeout: 180)
  endforeach
  alias_target('fuzzers', fuzzers)
  if is_linux and host_machine.cpu_family() != 'aarch64'
    test('neon', find_program('neon.sh'), suite: 'fuzz', timeout: 180)
  endif
endif
