sources = files('address.c', 'buffer.c', 'clock.c', 'discard.c', 'draft.c', 'error.c', 'file.c', 'json.c', 'list.c', 'locate.c',
                'loop.c', 'memory.c', 'path.c', 'places.c', 'program.c', 'progress.c', 'pump.c', 'report_file.c', 'text.c',
                'thread.c', 'units.c', 'wait.c', 'xattr.c', 'escape_filter.c')
sources += files('apparmor.c')
core_sources += sources
standalone_sources += sources
