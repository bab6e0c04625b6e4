common_sources += files(
  'default_limits.c',
)

library_sources += files(
  'capability.c',
  'cluster_config.c',
  'config.c',
  'document.c',
  'document_tree.c',
  'hub_url.c',
  'isolation.c',
  'network_change.c',
  'network_filter.c',
  'network_rules.c',
  'network_verdict.c',
  'option.c',
  'option_value.c',
  'policy.c',
  'policy_document.c',
  'policy_json.c',
  'policy_wire.c',
  'profile.c',
  'profile_catalogue.c',
  'profile_json.c',
  'profile_program.c',
  'profile_use.c',
  'provider_list.c',
  'secret_rule.c',
  'setting.c',
  'ssh_hosts.c',
  'tier.c',
  'tighten.c',
)

# The built-in catalogue: each file as one C string.
profile_strings = ''
foreach name : ['agent-dev', 'base', 'build', 'claude', 'code-interpreter-v1', 'codex', 'compose-e2e', 'gemini',
                'opencode', 'sandbox-canary', 'untrusted', 'vm-build']
  text = fs.read(meson.project_source_root() / 'profiles' / name + '.yaml')
  profile_strings += '"' + text.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n') + '", '
endforeach
library_sources += configure_file(input: 'built_in_profiles.c.in', output: 'built_in_profiles.c',
                                  configuration: {'PROFILES': profile_strings})
