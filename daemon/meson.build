subdir('proxy')

sbxd_sources = files(
  'audit.c', 'log.c', 'main.c', 'reload.c', 'server.c', 'service.c',
  'jobs/admit.c', 'jobs/approval.c', 'jobs/describe.c', 'jobs/finish.c', 'jobs/input.c',
  'jobs/order.c', 'jobs/output.c', 'jobs/queue.c', 'jobs/run.c', 'jobs/table.c', 'jobs/terms.c',
  'loop/event.c', 'loop/outbox.c', 'loop/worker.c',
  'methods/commands.c', 'methods/plan.c', 'methods/prune.c', 'methods/status.c',
  'sandbox/box.c', 'sandbox/tether.c', 'sandbox/gateway.c', 'sandbox/launch.c', 'sandbox/pool.c',
  'sandbox/reaper.c', 'sandbox/registry.c', 'sandbox/sandbox.c', 'sandbox/site.c',
  'sandbox/sandbox-chores.c', 'sandbox/sandbox-entry.c', 'sandbox/upkeep.c', 'sandbox/view.c',
  'wire/call.c', 'wire/claim.c', 'wire/connection.c', 'wire/dispatch.c', 'wire/listener.c',
  'wire/refusal.c')

init_sources = files('init/commands.c', 'init/launch.c', 'init/link.c', 'init/main.c')
if is_linux
  init_sources += files('init/linux/broker.c', 'init/linux/connect.c', 'init/linux/demand.c',
    'init/linux/explain.c', 'init/linux/landlock.c', 'init/linux/owner.c', 'init/linux/platform.c',
    'init/linux/tree.c')
else
  init_sources += files('init/platform-portable.c')
endif
