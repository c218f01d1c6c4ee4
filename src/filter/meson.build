core_sources += files('filter.c', 'ini.c', 'properties.c', 'rule.c', 'toml.c', 'xml.c', 'yaml.c')
