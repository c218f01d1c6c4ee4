executable('bench-wire', 'bench-wire.c', dependencies: core, build_by_default: false)

# Drivers for `tests/bench/run`.
if is_linux
  fixture = static_library('fixture', 'fixture.c', 'session.c', dependencies: core)
  executable('sbx-bench', 'bench.c', 'bench-directories.c', 'bench-fairness.c',
    'bench-launch.c', 'bench-proxy.c',
    'bench-tls.c', 'bench-undo.c', 'bench-work.c', 'bench-wrapper.c', 'race.c', 'tree.c',
    link_with: fixture, dependencies: [core, libssl])
  executable('sbx-soak', 'soak.c', 'soak-census.c', 'soak-churn.c', 'soak-emitter.c',
    'soak-features.c',
    link_with: fixture, dependencies: core)
endif
