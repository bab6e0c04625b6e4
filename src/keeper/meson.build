core_sources += files('audit.c', 'caller.c', 'deputy.c', 'device_use.c', 'energy.c', 'enforcement.c', 'files.c', 'forked.c',
                      'forked_child.c', 'job.c', 'job_news.c', 'job_witness.c', 'keeper.c', 'launch.c', 'network.c', 'nvml.c',
                      'passthrough.c', 'rapl.c', 'result.c', 'slot.c', 'staging.c', 'streams.c', 'trial.c', 'witness.c')
core_sources += files('kept_folder.c', 'unsaved.c', 'unsaved_places.c')
core_sources += files('services.c')
core_sources += files('pty.c')
core_sources += files('ceilings.c')
core_sources += files('command_pipe.c')
