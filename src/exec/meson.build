companions += {'cordon-exec': {'sources': files('main.c'), 'standalone': true}}
