subdir('network')
subdir('proxy')

sbxd_sources = files(
  'catch-up.c', 'lifecycle.c', 'main.c', 'reload.c', 'upgrade.c',
  'core/audit.c', 'core/current-policy.c', 'core/host.c', 'core/log.c', 'core/service-manager.c',
  'core/state.c',
  'jobs/admit.c', 'jobs/approval.c', 'jobs/call-owner.c', 'jobs/describe.c', 'jobs/finish.c',
  'jobs/input.c', 'jobs/job-policy.c', 'jobs/job.c', 'jobs/open-sandbox.c', 'jobs/output.c',
  'jobs/queue.c', 'jobs/run-message.c', 'jobs/run.c', 'jobs/table.c',
  'jobs/detached-owner.c', 'kept/kept.c', 'kept/log.c', 'kept/store.c', 'methods/kept.c',
  'methods/diagnose.c',
  'methods/commands.c', 'methods/plan.c', 'methods/prune.c', 'methods/status.c', 'methods/table.c',
  'methods/undo.c', 'undo/capture.c', 'undo/queue.c',
  'rpc/call.c', 'rpc/claim.c', 'rpc/connection.c', 'rpc/dispatch.c', 'rpc/listener.c',
  'rpc/path-watch.c', 'rpc/reject.c', 'rpc/reserve.c', 'rpc/send.c',
  'rpc/budget.c', 'rpc/intake.c', 'loop/offload.c',
  'sandbox/forbidden.c', 'sandbox/launch.c', 'sandbox/network.c', 'sandbox/plan-cache.c',
  'sandbox/plan.c', 'sandbox/pool.c', 'sandbox/sandbox-entry.c',
  'sandbox/sandbox-state.c', 'sandbox/sandbox-tasks.c', 'sandbox/sandbox.c', 'sandbox/supervisor.c',
  'sandbox/git-check.c', 'sandbox/git-session.c', 'sandbox/git-submodules.c',
  'sandbox/tasks.c')
sbxd_sources += files('jobs/secret-source.c', 'jobs/secrets.c')
sbxd_sources += files('sandbox/mask-reads.c')
sbxd_sources += files('sandbox/auto-prune.c')
sbxd_sources += files('trust/authority.c', 'trust/bundles.c', 'trust/certificates.c')
sbxd_sources += files('core/grants-file.c', 'core/grants.c', 'jobs/busy-ports.c', 'jobs/last-denial.c',
  'jobs/revocation.c', 'methods/grant-change.c', 'methods/grants.c')

init_sources = files('init/commands.c', 'init/control.c', 'init/launch.c', 'init/main.c')
if is_linux
  init_sources += files('init/linux/answer.c', 'init/linux/broker.c', 'init/linux/connect.c',
    'init/linux/demand.c', 'init/linux/explain.c', 'init/linux/landlock.c', 'init/linux/owner.c',
    'init/linux/caller.c', 'init/linux/divert.c',
    'init/linux/lookup.c', 'init/linux/platform.c', 'init/linux/tree.c')
else
  init_sources += files('init/platform-portable.c')
endif
