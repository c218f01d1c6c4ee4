core_sources += files('dirs.c', 'file.c')
core_sources += files('remedy.c', 'remedy-host.c')
core_sources += files('backend.c', 'cache.c', 'cgroup.c', 'evict.c', 'guard.c', 'journal.c',
  'lookup.c', 'scan.c', 'spawn.c', 'survey.c', 'survey-aliases.c', 'survey-commits.c',
  'survey-facts.c', 'survey-git.c', 'survey-grants.c', 'survey-links.c', 'survey-outer.c',
  'survey-secrets.c', 'survey-workspace.c', 'written.c')
if is_linux
  core_sources += files('filter-linux.c', 'fit-linux.c', 'kernel-linux.c', 'mount-linux.c',
    'watch-linux.c')
else
  core_sources += files('fit-portable.c', 'kernel-portable.c', 'watch-portable.c')
endif
