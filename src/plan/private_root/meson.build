library_sources += files(
  '../private_root.c',
  'accounts.c',
  'choice.c',
  'folders.c',
  'seeds.c',
)
