# Each NAME is one program, built from test-NAME.c on harness.h. Programs run in parallel.
integration_tests = [
  'harness',

  # The socket and the wire
  'socket',
  'rpc',
  'bad-params',
  'flow',
  'capacity',
  'recovery',
  'budget',

  # Commands and their supervision
  'exec',
  'inspection',
  'modes',
  'caller',
  'supervision',
  'stdin',
  'terminal',
  'open-sandboxes',

  # sbxctl and libsbx
  'cli',
  'cli-exec',
  'cli-log',
  'cli-manual',
  'cli-terminal',
  'cli-tmux',
  'cli-undo',
  'wrapper',
  'detached',
  'library',

  # Policy, approvals and audit
  'approvals',
  'audit',
  'git-commit',
  'grants',
  'undo-property',
  'policy-keys',
  'policy-reload',
  'widening',

  # Network
  'network',
  'network-tools',
  'ca-bundle',
  'stand-ins',
  'stand-in-tools',
  'request-rules',
  'proxy-flow',
  'proxy-relay',
  'proxy-rules',
  'proxy-tls',
  'proxy-upstream',

  # Services and installation
  'doctor',
  'service',
]
if is_linux
  integration_tests += ['git-work-linux', 'git-walls-linux', 'git-submodules-linux',
    'undo-faults-linux']
  foreach part : ['fail-closed', 'limits', 'exhaustion', 'pool', 'denials', 'hints', 'prepared',
    'direct']
    integration_tests += part + '-linux'
  endforeach
endif

# What a program needs besides the harness, as NAME: {'sources': [...], 'dependencies': [...]}.
# 'depends' is built for it to load.
integration_extras = {
  'cli-manual': {'sources': files('tmux.c')},
  'cli-tmux': {'sources': files('tmux.c')},
  'library': {'dependencies': declare_dependency(link_with: libsbx)},
}

if is_linux
  integration_extras += {'undo-faults-linux': {'depends': shared_module('faults', 'faults-linux.c',
    include_directories: root, override_options: ['b_sanitize=none'])}}
  integration_tests += 'sweep-linux'
  integration_extras += {'sweep-linux': {'depends': shared_module('sweep', 'sweep-linux.c',
    c_args: '-fno-omit-frame-pointer', include_directories: root, override_options: ['b_sanitize=none'])}}
endif

boundary_tests = ['undo', 'undo-repository',
  'caches', 'carve-outs', 'planted-links', 'secrets', 'tools', 'workspaces']
if is_linux
  boundary_tests += ['env-files-linux', 'masked-reads-linux']
  boundary_tests += ['growth-linux']
  foreach part : ['allowed-sockets', 'debuggers', 'host-changes', 'host-sockets', 'kernel',
    'missing-names', 'scratch', 'tool-dirs', 'tool-settings', 'key-agents', 'index']
    boundary_tests += part + '-linux'
  endforeach
  executable('call', 'boundary/call-linux.c', include_directories: root,
    override_options: ['b_sanitize=none'])
endif
if is_linux
  boundary_tests += 'mixed-files-linux'
endif
boundary_checks = declare_dependency(
  link_with: static_library('boundary-checks', 'boundary/checks.c', 'boundary/sockets.c',
    dependencies: [core, libcheck]))
foreach name : boundary_tests
  integration_tests += name
  integration_extras += {name: {'dependencies': boundary_checks}}
endforeach

proxy_testbed = declare_dependency(
  link_with: static_library('proxy-testbed', 'network/testbed.c', 'network/port.c', network_sources,
    dependencies: [core, libcheck, libuv, threads]),
  dependencies: libuv)
foreach part : ['flow', 'relay', 'rules', 'upstream']
  integration_extras += {'proxy-' + part: {'dependencies': proxy_testbed}}
endforeach
integration_extras += {
  'proxy-tls': {'sources': files('network/tls-peer.c'), 'dependencies': [proxy_testbed, libssl]}}
if is_linux
  integration_tests += ['live-grants-linux', 'proxy-process-linux']
endif
foreach name : ['direct-linux', 'network', 'network-tools', 'live-grants-linux',
  'proxy-process-linux']
  integration_extras += {name: {'sources': files('network/mock.c', 'network/port.c')}}
endforeach

harness = declare_dependency(
  link_with: static_library('harness',
    files(
      'harness/client.c',
      'harness/command.c',
      'harness/daemon.c',
      'harness/files.c',
      'harness/fixture.c',
      'harness/main.c',
      'harness/process.c',
      'harness/run.c',
      is_darwin ? 'harness/system-darwin.c' : 'harness/system-linux.c',
      'harness/terminal.c',
      'harness/value.c'),
    c_args: [
      '-DSBX_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
      '-DSBX_BUILD_DIR="@0@"'.format(meson.project_build_root())],
    dependencies: [core, libcheck]),
  dependencies: [core, libcheck, threads])

# These spend their time in other programs or in the kernel, so CI runs them without the
# sanitizers.
slow_tests = ['request-rules',
  'ca-bundle', 'capacity', 'cli-manual', 'cli-tmux', 'debuggers-linux', 'host-sockets-linux',
  'kernel-linux', 'limits-linux', 'network-tools', 'pool-linux', 'supervision', 'tools',
  'sweep-linux', 'undo-faults-linux']
foreach name : integration_tests
  extras = integration_extras.get(name, {})
  test(name,
    executable('test-' + name, 'test-@0@.c'.format(name), extras.get('sources', []),
      dependencies: [harness, jitter, extras.get('dependencies', [])]),
    depends: [get_variable('sbxd', []), get_variable('sbx_init', []), sbx_proxy, get_variable('sbxctl', []),
      extras.get('depends', [])],
    suite: name in slow_tests ? ['integration', 'slow'] : 'integration', timeout: 400,
    priority: name in slow_tests ? 1 : 0)
endforeach

if is_linux
  test('systemd', find_program('with-session'),
    args: [meson.project_build_root(),
      executable('test-systemd', 'test-systemd-linux.c', dependencies: harness)],
    depends: [sbxd, sbx_init, sbx_proxy, sbxctl], suite: 'integration', timeout: 400)
endif
