core_sources += files(
  'carve-outs.c',
  'environment.c',
  'field.c',
  'git-config.c',
  'locate.c',
  'paths.c',
  'permit.c',
  'policy.c',
  'profiles.c',
  'request.c',
  'resolve.c',
  'rules.c',
  'secrets.c',
  'syntax.c',
  'tool-settings.c',
  'values.c',
)
install_data('policy.schema.json', install_dir: get_option('datadir') / 'sbx')
