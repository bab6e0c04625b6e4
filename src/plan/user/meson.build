# What a sandbox takes over from the user's own set-up, less its secrets.
core_sources += files('git_keys.c', 'secret_text.c')
