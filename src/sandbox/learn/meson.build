library_sources += files(
  'file_service.c',
  'file_uses.c',
  'folding.c',
  'host_files.c',
  'learning.c',
  'places.c',
  'policy_file.c',
  'proposal.c',
  'proposed_paths.c',
  'report.c',
  'variables.c',
  'yaml_text.c',
)
