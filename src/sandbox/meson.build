library_sources += files(
  'caller_connection.c',
  'command_pipe.c',
  'enforcement.c',
  'fallback_limits.c',
  'file_api.c',
  'in_process/forked.c',
  'in_process/forked_child.c',
  'in_process/passthrough.c',
  'job.c',
  'job_messages.c',
  'job_observer.c',
  'keeper.c',
  'kept_folder.c',
  'launch.c',
  'metering/budget_watcher.c',
  'metering/device_use.c',
  'metering/energy.c',
  'metering/nvml.c',
  'metering/observer.c',
  'network.c',
  'protection_audit.c',
  'provider_trial.c',
  'pty.c',
  'result.c',
  'services.c',
  'slot_table.c',
  'staging.c',
  'streams.c',
  'unsaved_files.c',
  'unsaved_places.c',
)

jobs += {'cordon-keeper': {'program': 'command', 'sources': files(
  'supervisor/connection.c',
  'supervisor/deadline.c',
  'supervisor/detached.c',
  'supervisor/execs.c',
  'supervisor/finish.c',
  'supervisor/main.c',
  'supervisor/output_buffer.c',
  'supervisor/output_reader.c',
  'supervisor/outputs.c',
  'supervisor/profile_commands.c',
  'supervisor/reachability.c',
  'supervisor/record_updates.c',
  'supervisor/start.c',
)}}

jobs += {'cordon-meter': {'program': 'dynamic', 'sources': files(
  'metering/budget_watcher_main.c',
)}}

jobs += {'cordon-nvml': {'program': 'dynamic', 'sources': files(
  'metering/nvml_main.c',
)}}
