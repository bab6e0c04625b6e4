standalone_sources += files('scratch.c')
companions += {'cordon-janitor': {'sources': files('guest.c', 'main.c'), 'standalone': true}}
