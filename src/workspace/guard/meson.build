common_sources += files(
  'git_keys.c',
  'git_keys_list.c',
  'guard.c',
  'table.c',
  'table_hooks.c',
  'table_rows.c',
)
