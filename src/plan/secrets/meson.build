library_sources += files(
  'secret_list.c',
  '../steps/secrets.c',
  '../steps/secret_trust.c',
)
