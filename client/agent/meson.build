sbxctl_sources += files(
  'agents.c',
  'child.c',
  'claude.c',
  'launch.c',
  'state.c',
  'verb-agent.c',
  'wrapper.c',
)
