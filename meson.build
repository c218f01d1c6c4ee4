project('sbx', 'c',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'])

cc = meson.get_compiler('c')
is_linux = host_machine.system() == 'linux'
is_darwin = host_machine.system() == 'darwin'

add_project_arguments(
  is_darwin ? '-D_DARWIN_C_SOURCE' : '-D_GNU_SOURCE',
  '-DSBX_VERSION="@0@"'.format(meson.project_version()),
  '-DSBX_BINDIR="@0@"'.format(get_option('bindir')),
  '-DSBX_DATADIR="@0@"'.format(get_option('datadir')),
  '-DSBX_LIBDIR="@0@"'.format(get_option('libdir')),
  '-DSBX_LIBEXECDIR="@0@"'.format(get_option('libexecdir')),
  cc.get_supported_arguments(
    '-Wshadow', '-Wconversion', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2',
    '-Wundef', '-Wvla', '-Wwrite-strings', '-Wpointer-arith', '-Wimplicit-fallthrough',
    '-fstack-protector-strong', '-fvisibility=hidden'),
  language: 'c')
add_project_link_arguments(cc.get_supported_link_arguments('-Wl,-z,relro,-z,now'), language: 'c')

root = include_directories('.')
jansson = dependency('jansson', version: '>=2.13')
libuv = dependency('libuv', version: '>=1.43')
libcrypto = dependency('libcrypto', version: '>=1.1.1') # only sbxd uses it
libssl = dependency('libssl', version: '>=1.1.1')
# Only sbxd calls these, so the linker drops them from the other programs.
parsers = [dependency('expat', version: '>=2.4'), dependency('yaml-0.1', version: '>=0.2.2')]
undo_libraries = [dependency('sqlite3', version: '>=3.31'), dependency('libgit2', version: '>=1.0')]
threads = dependency('threads')
seccomp = is_linux ? dependency('libseccomp', version: '>=2.5') : []

# What is decided, and the wire: shared by the programs and the tests.
core_sources = []
foreach part : ['base', 'classify', 'net', 'policy', 'filter', 'plan', 'os', 'index', 'survey',
  'enforce', 'undo']
  subdir('src' / part)
endforeach
subdir('proto')
core = declare_dependency(
  link_with: static_library('sbxcore', core_sources,
    include_directories: root, dependencies: [jansson, parsers, seccomp, libcrypto, undo_libraries],
    pic: true),
  include_directories: root,
  dependencies: [jansson, parsers, seccomp, libcrypto, undo_libraries, threads])

jitter = []
if get_option('jitter')
  wraps = []
  foreach call : ['kill', 'poll', 'recvmsg', 'rmdir', 'sendmsg', 'waitpid', 'write']
    wraps += '-Wl,--wrap=' + call
  endforeach
  jitter = declare_dependency(sources: 'tests/jitter.c', link_args: wraps)
endif

# Each of these sets a list of sources. The programs are declared here so that they are
# siblings in the build directory, where they find each other.
subdir('daemon')
subdir('client')

sbxd = executable('sbxd', sbxd_sources, network_sources,
  dependencies: [core, libuv, threads, jitter], install: true)
sbx_proxy = executable('sbx-proxy', proxy_sources, dependencies: [core, libuv, libssl],
  install: true, install_dir: get_option('libexecdir'))
sbx_init = executable('sbx-init', init_sources,
  dependencies: [core, threads, jitter, cc.find_library('util', required: false)],
  install: true, install_dir: get_option('libexecdir'))

libsbx = shared_library('sbx', libsbx_sources, 'client/lib/locate-library.c',
  dependencies: [core, threads, cc.find_library('dl', required: false)],
  version: '0.1.0', soversion: '0', install: true)
import('pkgconfig').generate(name: 'libsbx', filebase: 'libsbx',
  description: 'Client for sbxd, which runs commands in a sandbox',
  libraries: ['-L${libdir}', '-lsbx'])

# Every shared library adds to every command's start-up, so sbxctl links jansson's archive where
# there is one. The linker drops the shared libraries that are then unused.
jansson_archive = cc.find_library('jansson', static: true, required: false,
  dirs: jansson.get_variable(pkgconfig: 'libdir', default_value: '/usr/lib'))
ctl = declare_dependency(
  link_with: static_library('sbxctl', libsbx_sources, sbxctl_sources,
    dependencies: core.partial_dependency(compile_args: true, includes: true)),
  dependencies: [jansson_archive, core, threads])
sbxctl = executable('sbxctl', 'client/main.c', dependencies: [ctl, jitter], install: true)
# Under this name sbxctl is the shell wrapper. The link is made now, so that it is there whenever
# sbxctl has been built.
run_command('ln', '-sf', 'sbxctl', meson.current_build_dir() / 'sbx-bash', check: true)
install_symlink('sbx-bash', pointing_to: 'sbxctl', install_dir: get_option('bindir'))

if is_linux
  configure_file(input: 'apparmor/sbx-bwrap', output: 'sbx-bwrap', copy: true,
    install_dir: get_option('datadir') / 'sbx')
endif
subdir('systemd')
subdir('docs')
if get_option('tests').allowed()
  libcheck = dependency('check', required: get_option('tests'))
  if libcheck.found()
    subdir('tests')
  endif
endif
