#include "plan/caches/cache_kinds.h"

#define IN_CACHE_HOME(name) "$XDG_CACHE_HOME/" name, "~/.cache/" name

const struct cache_kind cache_kinds[] = {
    { "npm",
      { "$npm_config_cache", "$NPM_CONFIG_CACHE", "~/.npm" },
      .parts = { "_cacache" },
      .url_files = { "index-v5/*/*/*" },
      .url_stamp = "tmp" },
    { "pnpm",
      { "$pnpm_config_store_dir", "$npm_config_store_dir", "$PNPM_HOME/store", "$XDG_DATA_HOME/pnpm/store",
        "~/.local/share/pnpm/store" },
      /* Untold, it passes over a store from which it cannot make hard links to the project. Before version 11 the only
       * variable for that makes npm warn. */
      .variable = "pnpm_config_store_dir",
      .settings_file = ".config/pnpm/rc",
      .setting = "store-dir=",
      .url_folders = "v*/git+http*@*" },
    { "pnpm", { IN_CACHE_HOME("pnpm") }, .omitted = { "dlx" } }, /* projects, with their lock files */
    { "yarn",
      { "$YARN_CACHE_FOLDER", IN_CACHE_HOME("yarn") },
      .omitted = { "v6/.tmp" }, /* git's clones, with their remotes */
      .url_files = { "v6/*/node_modules/*/.yarn-metadata.json", "v6/*/node_modules/@*/*/.yarn-metadata.json" },
      .url_stamp = "v6",
      .url_package_levels = 2 },
    { "yarn", { "$YARN_GLOBAL_FOLDER", "$XDG_DATA_HOME/yarn/berry", "~/.yarn/berry" }, .parts = { "cache" } },
    { "pip",
      { "$PIP_CACHE_DIR", IN_CACHE_HOME("pip") },
      .omitted = { "log" },
      /* A NAME.body is the answer alone. */
      .url_files = { "http*/*/*/*/*/*/*[!y]", "wheels/*/*/*/*/origin.json" },
      .url_files_are_renamed = true,
      .url_tail_bytes = 16 << 10 },
    { "uv",
      { "$UV_CACHE_DIR", IN_CACHE_HOME("uv") },
      .variable = "UV_CACHE_DIR",
      /* What comes from PyPI itself is in folders named "pypi". */
      .url_files = { "simple-v*/index/*/*", "flat-index-v*/*/*", "wheels-v*/index|url/*/*/*.http|*.msgpack",
                     "sdists-v*|built-wheels-v*/index/*/*/*/*.http", "sdists-v*|built-wheels-v*/url/*/*.http",
                     "archive-v*/*/lib/*/site-packages/*.dist-info/direct_url.json" },
      .url_unchanging = "archive-v*/*",
      .url_folders = "environments-v*",
      .url_files_are_renamed = true },
    { "cargo", { "$CARGO_HOME", "~/.cargo" }, .parts = { "registry", "git" } },
    { "Go",
      { "$GOMODCACHE", "$GOPATH/pkg/mod", "~/go/pkg/mod" },
      .variable = "GOMODCACHE",
      .omitted = { "cache/vcs" } }, /* likewise */
    { "Go", { "$GOCACHE", IN_CACHE_HOME("go-build") }, .parts = { NULL } },
    { "Maven", { "$MAVEN_USER_HOME", "~/.m2" }, .parts = { "wrapper" } },
    { "Maven",
      { "~/.m2" },
      .parts = { "repository" },
      .url_files = { "**/*.lastUpdated|resolver-status.properties|m2e-lastUpdated.properties" } },
    /* The rest of "caches" has the user's compiled init scripts. */
    { "Gradle",
      { "$GRADLE_USER_HOME", "~/.gradle" },
      .parts = { "caches/modules-2" },
      .url_files = { "metadata-*/resource-at-url.bin" } },
    { "Gradle", { "$GRADLE_USER_HOME", "~/.gradle" }, .parts = { "wrapper/dists" } },
    { "pre-commit",
      { "$PRE_COMMIT_HOME", IN_CACHE_HOME("pre-commit") },
      .variable = "PRE_COMMIT_HOME",
      .omitted = { "pre-commit.log" },
      .url_files = { "db.db", "repo*/.git/config" },
      .url_stamp = "db.db",
      .url_package_levels = 1 },
    /* Its settings may name a remote store, with the password. */
    { "ccache", { "$CCACHE_DIR", "?/.ccache", IN_CACHE_HOME("ccache") }, .omitted = { "ccache.conf" } },
    /* Browsers' profiles, with their cookies, lie beside the browsers. */
    { "Playwright",
      { "$PLAYWRIGHT_BROWSERS_PATH", IN_CACHE_HOME("ms-playwright") },
      .parts = { "chromium*-[0-9]*", "firefox*-[0-9]*", "webkit*-[0-9]*", "ffmpeg*-[0-9]*" } },
    { 0 },
};
