library_sources += files(
  'checkpoint_file.c',
  'fixed_options.c',
  'job_checkpoint.c',
  'keeper_checkpoint.c',
)
