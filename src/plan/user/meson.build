# What a sandbox takes over from the user's own set-up, less its secrets.
core_sources += files('git_files.c', 'git_keys.c', 'git_settings.c', 'git_signing.c', 'packages.c',
                      'secret_text.c', 'variables.c')
