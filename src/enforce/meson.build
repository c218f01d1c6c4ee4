core_sources += files('backend.c', 'cgroup.c', 'evict.c', 'placeholder.c', 'remedy.c',
  'remedy-host.c')
core_sources += files('git-copy.c')
if is_linux
  core_sources += files('git-mounts-linux.c')
  core_sources += files('apply-linux.c', 'share-linux.c', 'kernel-linux.c', 'seccomp-linux.c')
  core_sources += files('substitute-linux.c')
else
  core_sources += files('apply-portable.c', 'kernel-portable.c')
endif
core_sources += files(is_linux ? 'overlays-linux.c' : 'overlays-portable.c')
