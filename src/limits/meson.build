sources = files('ceilings.c', 'processes.c')
core_sources += sources
standalone_sources += sources + files('shared_memory.c', 'watchdog.c')
