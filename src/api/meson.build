core_sources += files('command.c', 'doctor.c', 'exec.c', 'explain.c', 'files.c', 'function.c', 'inherit.c',
                      'profiles.c', 'receipt.c', 'recover.c', 'report.c', 'result.c', 'sandbox.c', 'sandbox_create.c',
                      'sandbox_destroy.c', 'sandbox_execs.c', 'sandbox_list.c', 'spawn.c', 'stage.c', 'summary.c',
                      'verify.c', 'version.c', 'watchdog.c')
