core_sources += files('build.c', 'busy.c', 'changes.c', 'commit.c', 'compare.c', 'contents.c', 'copy.c', 'diff.c',
                      'folder.c', 'git_index.c', 'grant.c', 'hold.c', 'interrupt.c', 'journal.c', 'links.c', 'moves.c',
                      'origins.c', 'overlay.c', 'report.c', 'review.c', 'seal.c', 'stage.c', 'take_back.c', 'walk.c')
