libsbx_sources = files(
  'lib/autostart.c',
  'lib/client.c',
  'lib/connect.c',
  'lib/detach.c',
  'lib/dial.c',
  'lib/event.c',
  'lib/failure.c',
  'lib/liveness.c',
  'lib/send.c',
)

# All of sbxctl but its main().
sbxctl_sources = files(
  'ctl/args.c',
  'ctl/audit-reader.c',
  'ctl/complete.c',
  'ctl/ctl.c',
  'ctl/diagnosis.c',
  'ctl/hints.c',
  'ctl/marked.c',
  'ctl/options.c', 'ctl/secret-flags.c',
  'ctl/pager.c',
  'ctl/progress.c',
  'ctl/prompt.c',
  'ctl/record.c',
  'ctl/relay.c',
  'ctl/screen.c',
  'ctl/session.c',
  'ctl/show-files.c',
  'ctl/show.c',
  'ctl/signals.c',
  'ctl/stdin-forwarder.c',
  'ctl/style.c',
  'ctl/terminal.c',
  'ctl/verb-allow.c',
  'ctl/verb-bridge.c',
  'ctl/verb-diff.c',
  'ctl/verb-exec.c',
  'ctl/verb-jobs.c',
  'ctl/kept.c', 'ctl/verb-output.c', 'ctl/verb-wait.c',
  'ctl/verb-log.c',
  'ctl/verb-plan.c',
  'ctl/verb-sandbox.c',
  'ctl/verb-status.c',
  'ctl/verb-stop.c',
  'ctl/verb-undo.c',
  is_darwin ? 'ctl/system-darwin.c' : 'ctl/system-linux.c',
  'lib/locate-program.c',
  'mcp/arguments.c',
  'mcp/calls.c',
  'mcp/changes.c',
  'mcp/connection.c',
  'mcp/consent.c',
  'mcp/jobs.c',
  'mcp/methods.c',
  'mcp/question.c',
  'mcp/reply.c',
  'mcp/report.c',
  'mcp/shell.c',
  'mcp/tools.c',
  'mcp/verb-mcp.c',
)

subdir('agent')
subdir('service')

install_headers('sbx.h')

install_data('completions/sbxctl.bash', rename: 'sbxctl',
  install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completions/_sbxctl', install_dir: get_option('datadir') / 'zsh/site-functions')
install_data('completions/sbxctl.fish',
  install_dir: get_option('datadir') / 'fish/vendor_completions.d')
