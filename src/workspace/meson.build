# The static guest can link the journal: tests/helpers/guest_links.c holds it to that.
common_sources += files(
  'journal/change_files.c',
  'journal/changes.c',
  'journal/file_state.c',
  'journal/hard_links.c',
  'journal/interrupt.c',
  'journal/journal.c',
  'journal/replacement.c',
  'journal/stored.c',
)

library_sources += files(
  'stage/apply.c',
  'stage/checksum.c',
  'stage/commit.c',
  'stage/compare.c',
  'stage/conflicts.c',
  'stage/contents.c',
  'stage/copy_layer.c',
  'stage/copy_scan.c',
  'stage/diff.c',
  'stage/folder.c',
  'stage/git_index.c',
  'stage/git_pointers.c',
  'stage/grant.c',
  'stage/guarded_files.c',
  'stage/handle.c',
  'stage/held_changes.c',
  'stage/lock.c',
  'stage/moves.c',
  'stage/origins.c',
  'stage/overlay_layer.c',
  'stage/overlay_scan.c',
  'stage/plan_view.c',
  'stage/receive.c',
  'stage/report.c',
  'stage/restored.c',
  'stage/restored_copy.c',
  'stage/scan.c',
  'stage/seal.c',
  'stage/stage.c',
  'stage/sweep.c',
  'stage/walk.c',
  'transfer.c',
)

subdir('audit')
subdir('guard')
subdir('history')
subdir('snapshot')
subdir('step')
subdir('undo')
