common_sources += files('log.c')

library_sources += files(
  'description.c',
  'held_review.c',
  'indexes.c',
  'log_reader.c',
  'model.c',
  'old_version.c',
  'other_names.c',
  'presence.c',
  'rebuild.c',
  'replay.c',
  'repositories.c',
  'restore.c',
  'review.c',
  'selection.c',
  'transaction.c',
  'undo.c',
  'writer.c',
  'recording.c',
  'recording_held.c',
  'recording_report.c',
)
