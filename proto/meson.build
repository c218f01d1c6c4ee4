# The wire.
core_sources += files(
  'capture.c',
  'frame.c',
  'output.c',
  'rpc.c',
  'rpc-scan.c', 'rpc-writer.c',
)

# Typed messages.
core_sources += files(
  'params-request.c',
  'params-kept.c', 'params-undo.c',
  'params.c',
)
core_sources += custom_target('openrpc',
  input: 'openrpc.json', output: 'openrpc.c', capture: true,
  command: [find_program('embed.sh'), '@INPUT@'])
install_data('openrpc.json', install_dir: get_option('datadir') / 'sbx')
