# The units and the plist are built in, so that sbxctl can write them for any prefix.
service_templates = configuration_data()
foreach name, path : {
  'TEMPLATE_SOCKET': 'systemd/sbxd.socket.in',
  'TEMPLATE_SERVICE': 'systemd/sbxd.service.in',
  'TEMPLATE_PLIST': 'launchd/local.sbxd.plist.in',
}
  text = import('fs').read(meson.project_source_root() / path)
  service_templates.set_quoted(name, text.replace('\n', '\\n'))
endforeach
configure_file(output: 'templates.h', configuration: service_templates)

sbxctl_sources += files('ask.c', 'definition.c', 'doctor.c', 'manager.c', 'probe.c', 'service.c')
