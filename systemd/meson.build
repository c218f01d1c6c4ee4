# Units for packagers. `sbxctl service install` fills in the same templates for one user.
if is_linux
  installed_sbxd = get_option('prefix') / get_option('bindir') / 'sbxd'
  foreach unit : ['sbxd.socket', 'sbxd.service']
    configure_file(input: unit + '.in', output: unit, install_dir: 'lib/systemd/user',
      configuration: {
        'COMMAND': '"@0@" --socket %t/sbx/sbx.sock'.format(installed_sbxd.replace('%', '%%')),
        'ENVIRONMENT': '',
        'LISTEN': '%t/sbx/sbx.sock',
      })
  endforeach
endif
