/* The handlers. routes.c says which serves what. */
#pragma once

#include "apps/server/core/request.h"

handler serve_health, serve_metrics;

handler v1_create, v1_list, v1_get, v1_extend, v1_pause, v1_resume, v1_destroy, v1_changes, v1_diff, v1_commit,
    v1_discard;
handler v1_exec, v1_list_execs, v1_logs, v1_input, v1_signal, v1_resize, v1_kill;
handler v1_download, v1_prepare_upload, v1_upload, v1_remove, v1_stat, v1_list_folder, v1_make_folder, v1_move;
handler v1_profiles, v1_capabilities, v1_events, v1_key, v1_verify;

handler e2b_create, e2b_create_v2, e2b_list, e2b_get, e2b_connect, e2b_set_timeout, e2b_kill, envd_health;
handler e2b_pause, e2b_resume, e2b_metrics, e2b_update_network;
handler envd_start, envd_connect, envd_list, envd_send_input, envd_close_stdin, envd_send_signal, envd_update;
handler envd_download, envd_prepare_upload, envd_upload, envd_stat, envd_make_dir, envd_move, envd_list_dir,
    envd_remove;
handler envd_take_input, envd_end_input;
handler envd_watch_dir, envd_create_watcher, envd_get_watcher_events, envd_remove_watcher;

handler e2b_create_volume, e2b_list_volumes, e2b_get_volume, e2b_delete_volume;
handler volume_stat, volume_update, volume_remove, volume_list, volume_make_folder;
handler volume_download, volume_prepare_upload, volume_upload;
handler e2b_create_secret, e2b_list_secrets, e2b_get_secret, e2b_update_secret, e2b_delete_secret;
handler v1_take_snapshot, v1_list_snapshots, v1_get_snapshot, v1_remove_snapshot, v1_fork;
handler e2b_take_snapshot, e2b_list_snapshots, e2b_delete_snapshot, e2b_fork;

handler e2b_request_build, e2b_start_build, e2b_build_status;
handler e2b_upload_link, e2b_prepare_template_upload, e2b_template_upload;
handler e2b_list_templates, e2b_get_template, e2b_list_builds, e2b_find_alias, e2b_delete_template;
handler e2b_assign_tags, e2b_remove_tags, e2b_list_tags;
