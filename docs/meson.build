foreach page : ['sbxctl.1', 'sbxd.1']
  install_man(configure_file(input: page + '.in', output: page, configuration: {
    'VERSION': meson.project_version(),
    'DATADIR': get_option('prefix') / get_option('datadir') / 'sbx',
  }))
endforeach
