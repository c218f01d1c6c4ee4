# The wire.
core_sources += files(
  'base64.c',
  'capture.c',
  'frame.c',
  'output.c',
  'rpc.c',
  'rpc-scan.c',
  'simd.c',
  'simd-portable.c',
)

# Typed messages.
core_sources += files(
)
