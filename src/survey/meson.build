core_sources += files('cache.c', 'carve-outs.c', 'close.c', 'commits.c', 'git.c', 'grants.c',
  'hard-links.c', 'hooks.c', 'key-agents.c', 'name-files.c',
  'outer.c', 'repository.c', 'resolve.c', 'scan.c', 'secrets.c',
  'survey.c', 'trust.c', 'workspace.c', 'written.c',
  is_linux ? 'watch-linux.c' : 'watch-portable.c')
core_sources += files('env-files.c')
core_sources += files('tool-dirs.c')
core_sources += files('checkouts.c', 'ignore.c', 'masks.c', 'objects.c')
core_sources += files('settings.c', 'ssh.c')
core_sources += files('diagnosis.c', 'diagnosis-network.c', 'diagnosis-programs.c')
core_sources += files('git-entries.c', 'index-file.c', 'made.c', 'submodules.c')
core_sources += files('unwritable.c')
