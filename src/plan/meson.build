core_sources += files('cover.c', 'device_grants.c', 'devices.c', 'environment.c', 'gitconfig.c', 'grants.c',
                      'identity.c', 'look.c', 'miswritten.c', 'mount_points.c', 'names.c', 'needs.c',
                      'parents.c', 'plan.c', 'repository.c', 'resolve.c', 'ssh_config.c',
                      'secrets.c', 'show.c', 'system.c', 'toolchains.c', 'unprotect.c', 'view.c', 'workspace.c')
subdir('user')
