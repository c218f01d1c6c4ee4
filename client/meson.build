libsbx_sources = files(
  'lib/autostart.c',
  'lib/client.c',
  'lib/detach.c',
  'lib/dial.c',
  'lib/event.c',
  'lib/failure.c',
  'lib/send.c',
)

# All of sbxctl but its main().
sbxctl_sources = files(
  'ctl/args.c',
  'ctl/ctl.c',
  'ctl/options.c',
  'ctl/show.c',
  'ctl/verb-status.c',
  'lib/locate-program.c',
)

subdir('service')

install_headers('sbx.h')
