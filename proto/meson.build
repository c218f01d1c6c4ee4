# The wire.
core_sources += files(
  'base64.c',
  'capture.c',
  'frame.c',
  'output.c',
  'rpc.c',
  'rpc-scan.c',
  'simd.c',
  'simd-avx2.c',
  'simd-neon.c',
  'simd-portable.c',
  'simd-sse2.c',
)

# Typed messages.
core_sources += files(
  'params-request.c',
  'params.c',
)
core_sources += custom_target('openrpc',
  input: 'openrpc.json', output: 'openrpc.c', capture: true,
  command: [find_program('embed.sh'), '@INPUT@'])
install_data('openrpc.json', install_dir: get_option('datadir') / 'sbx')
