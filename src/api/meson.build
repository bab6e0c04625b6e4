library_sources += files(
  'caller_folder.c',
  'doctor.c',
  'explain.c',
  'function.c',
  'long_lived.c',
  'profiles.c',
  'sandbox.c',
  'sandbox_list.c',
  'service.c',
  'snapshots.c',
  'spawn.c',
  'staged_changes.c',
  'step_choice.c',
  'step_names.c',
  'steps.c',
  'tenant.c',
  'tenant_grants.c',
  'tenant_sandbox.c',
  'tenant_store.c',
  'verify.c',
  'version.c',
)

# Only the command uses these.
command_sources += files(
  'foreground.c',
  'foreground_terminal.c',
  'hidden_paths.c',
  'homes.c',
  'learn.c',
  'operator.c',
  'options.c',
)
