executable('bench-wire', 'bench-wire.c', dependencies: core, build_by_default: false)
