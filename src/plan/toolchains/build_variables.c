/* The caller's variables that steer a build. Without them it would still succeed, with another compiler, library or
 * mode. They pass by this list, and only if no secret seems to be written into them. */
#include "plan/environment.h"
#include "plan/secret_text.h"
#include "plan/toolchains.h"

#include <fnmatch.h>
#include <string.h>

enum { MAX_NAME_LENGTH = 48, MAX_NAMED_PATHS = 64 };

enum kind {
    UNLISTED,
    IDENTITY, /* these two mean the same on any system */
    PORTABLE,
    SETTING,
    PROGRAM,
    PATHS,    /* a list of places to search */
    PREFIXES, /* the same, of installations */
    FLAGS,
    PRELOAD, /* flags with which a runtime does not start if they name a file that it cannot read */
    OUTPUT,  /* a place that must be writable */
};

/* Each list is of words between spaces. */
static const struct {
    enum kind kind;
    const char *names;
} kinds[] = {
    { IDENTITY, " GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL "
                "GIT_COMMITTER_DATE EMAIL " },
    { PORTABLE,
      " CI SOURCE_DATE_EPOCH FORCE_COLOR CLICOLOR CLICOLOR_FORCE POSIXLY_CORRECT NODE_ENV RAILS_ENV RACK_ENV "
      "MIX_ENV APP_ENV PYTHONHASHSEED PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONUTF8 PYTHONIOENCODING "
      "PYTHONWARNINGS PYTHONOPTIMIZE PYTHONDEVMODE PYTHONSAFEPATH PYTHONNOUSERSITE PYTHONFAULTHANDLER "
      "RUST_BACKTRACE RUST_LOG RUST_TEST_THREADS RUST_MIN_STACK CARGO_TERM_COLOR CARGO_INCREMENTAL "
      "CARGO_BUILD_JOBS CARGO_NET_OFFLINE GODEBUG GOMAXPROCS GOPRIVATE GONOPROXY GONOSUMDB GO111MODULE "
      "OMP_NUM_THREADS CMAKE_BUILD_TYPE CMAKE_BUILD_PARALLEL_LEVEL CTEST_PARALLEL_LEVEL "
      "CTEST_OUTPUT_ON_FAILURE GIT_TERMINAL_PROMPT GIT_MERGE_AUTOEDIT GIT_OPTIONAL_LOCKS GIT_LFS_SKIP_SMUDGE " },
    { SETTING,
      " GOOS GOARCH GOARM GOAMD64 GOEXPERIMENT GOTOOLCHAIN CGO_ENABLED CARGO_BUILD_TARGET CMAKE_GENERATOR ARCH "
      "CUDAARCHS LESS " },
    { PROGRAM, " CC CXX CPP FC AS LD AR NM RANLIB STRIP OBJCOPY CROSS_COMPILE PKG_CONFIG CUDACXX RUSTC RUSTC_WRAPPER "
               "CMAKE_C_COMPILER_LAUNCHER CMAKE_CXX_COMPILER_LAUNCHER EDITOR VISUAL PAGER GIT_EDITOR "
               "GIT_SEQUENCE_EDITOR GIT_PAGER " },
    { PATHS, " LD_LIBRARY_PATH LD_RUN_PATH LIBRARY_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH PKG_CONFIG_PATH "
             "PKG_CONFIG_LIBDIR PKG_CONFIG_SYSROOT_DIR ACLOCAL_PATH CMAKE_TOOLCHAIN_FILE PYTHONPATH MYPYPATH NODE_PATH "
             "PERL5LIB RUBYLIB CLASSPATH BUNDLE_GEMFILE GOWORK LOCPATH " },
    { PREFIXES, " CMAKE_PREFIX_PATH " },
    { FLAGS, " CFLAGS CXXFLAGS CPPFLAGS FFLAGS ASFLAGS LDFLAGS LDLIBS LIBS MAKEFLAGS RUSTFLAGS RUSTDOCFLAGS GOFLAGS "
             "CGO_CFLAGS CGO_CXXFLAGS CGO_CPPFLAGS CGO_LDFLAGS PYTEST_ADDOPTS " },
    { PRELOAD, " NODE_OPTIONS JAVA_TOOL_OPTIONS JAVA_OPTS MAVEN_OPTS GRADLE_OPTS RUBYOPT PERL5OPT ASAN_OPTIONS "
               "UBSAN_OPTIONS LSAN_OPTIONS TSAN_OPTIONS " },
    { OUTPUT, " DESTDIR CARGO_TARGET_DIR GOBIN GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE " },
};

static enum kind kind_of(const char *assignment)
{
    char word[MAX_NAME_LENGTH + 3] = " ";
    size_t length = strcspn(assignment, "= ");
    if (length > MAX_NAME_LENGTH || assignment[length] != '=')
        return UNLISTED;
    memcpy(word + 1, assignment, length);
    word[length + 1] = ' ';
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strstr(kinds[i].names, word))
            return kinds[i].kind;
    return UNLISTED;
}

bool environment_is_portable(const char *assignment)
{
    enum kind kind = kind_of(assignment);
    return kind == IDENTITY || kind == PORTABLE || environment_is_presentation(assignment) ||
           text_after(assignment, "GIT_CONFIG_");
}

/* A search path may as well name another project, with its secrets. So its name must be that of a library's place. */
static bool is_library_place(const char *real)
{
    static const char *const patterns[] = { "*/lib",           "*/lib[0-9s]*", "*/lib/*-linux-*", "*/lib/perl*",
                                            "*/lib/locale",    "*/include",    "*/include/*",     "*/pkgconfig",
                                            "*/site-packages", "*/aclocal",    "*.jar",           "*.cmake" };
    static const char *const marks[] = { ".git", ".env" };
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (path_join(path, real, marks[i]) && access(path, F_OK) == 0)
            return false;
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        /* Each is held against the last one or two names, so that no folder far above vouches for it. */
        const char *tail = path_name(real) - 1;
        if (strchr(patterns[i] + 2, '/'))
            tail = memrchr(real, '/', (size_t)(tail - real));
        if (tail && fnmatch(patterns[i], tail, 0) == 0)
            return true;
    }
    return false;
}

/* As a log would be. */
static bool could_be_made(const struct survey *survey, char *real)
{
    path_to_parent(real);
    const struct entry *holder = view_find(&survey->plan->view, real);
    return survey_shows(survey, real) || (holder && holder->kind == ENTRY_PRIVATE && text_equal(holder->path, real));
}

/* Returns false if what the variable needs is hidden. */
static bool show_named(struct survey *survey, enum kind kind, const char *path)
{
    char inner[PATH_MAX];
    AUTO_RESOLUTION found;
    if (!resolve(path, &found))
        return kind != PRELOAD || could_be_made(survey, found.real);
    /* In flags, a folder above the workspace is a prefix to rewrite. */
    if (S_ISCHR(found.status.st_mode) || (kind == FLAGS && path_within(survey->plan->workspace, found.real)))
        return true;
    if (survey_planted_link(survey, &found))
        return false;
    if (survey_shows(survey, found.real))
        return show_toolchain(survey, path);
    if (kind == PREFIXES) {
        show_links(survey, &found, ORIGIN_TOOLCHAIN);
        show_installation(survey, found.real);
        return path_join(inner, found.real, "lib") && survey_shows(survey, inner);
    }
    if (kind == PROGRAM)
        show_program(survey, "/", path);
    else if (is_library_place(found.real))
        show_toolchain(survey, path);
    else if (path_join(inner, found.real, "package") && show_node_modules(survey, inner))
        show_links(survey, &found, ORIGIN_TOOLCHAIN);
    return survey_shows(survey, found.real);
}

/* Finds the absolute paths in a list or in flags, such as those of "-I/a -Wl,-rpath,/b". Sets `hidden` to one of them
 * that stays hidden. */
static void show_all_named(struct survey *survey, enum kind kind, const char *value, char hidden[PATH_MAX])
{
    const char *separators = kind == PATHS || kind == PREFIXES ? ":" : " \t\n\"':,=";
    size_t seen = 0;
    for (const char *at = value; *(at += strspn(at, separators)) && seen < MAX_NAMED_PATHS;
         at += strcspn(at, separators)) {
        const char *start = at + (text_after(at, "-I") || text_after(at, "-L") ? 2 : 0);
        char path[PATH_MAX];
        if (*start != '/' || !text_print(path, sizeof(path), "%.*s", (int)strcspn(start, separators), start))
            continue;
        seen++;
        if (!show_named(survey, kind, path))
            memcpy(hidden, path, strlen(path) + 1);
    }
}

static bool can_be_written(const struct survey *survey, const char *path)
{
    AUTO_RESOLUTION found;
    resolve_in(survey->plan->cwd, path, &found);
    return survey_can_write(survey, found.real);
}

static void pass_variable(struct survey *survey, enum kind kind, const char *name, const char *value)
{
    struct plan *plan = survey->plan;
    char hidden[PATH_MAX] = "";
    /* An outer make's job server is not passed on, and with it come the variables of that make's command line. */
    if (text_equal(name, "MAKEFLAGS") && (strstr(value, "--jobserver") || strstr(value, "-- ")))
        return;
    if (kind == IDENTITY ? text_has_url_password(value) : text_may_hold_secret(value)) {
        strings_add_format(&plan->notices, "%s seems to hold a secret, and is not passed on; --env %s passes it", name,
                           name);
        return;
    }
    if (kind == OUTPUT && !can_be_written(survey, value))
        return;
    if (kind > SETTING && kind != OUTPUT)
        show_all_named(survey, kind, value, hidden);
    if (hidden[0] && kind == PRELOAD) {
        if (access(hidden, F_OK) == 0)
            strings_add_format(&plan->notices,
                               "%s is not passed on, since it names '%s', which is hidden; --read shows it", name,
                               hidden);
        return;
    }
    if (hidden[0])
        strings_add_format(&plan->notices, "%s names '%s', which is hidden; --read shows it", name, hidden);
    strings_add_format(&plan->env, "%s=%s", name, value);
}

void pass_build_variables(struct survey *survey)
{
    const struct plan *plan = survey->plan;
    /* There is no project of the caller's to build, and a served sandbox is not the caller's at all. */
    if (plan->workspace_is_empty)
        return;
    for (char **assignment = environ; assignment && *assignment; assignment++) {
        enum kind kind = kind_of(*assignment);
        char name[MAX_NAME_LENGTH + 1];
        if (kind == UNLISTED || (kind > PORTABLE && plan->isolation.tier > TIER_PROCESS) ||
            !text_print(name, sizeof(name), "%.*s", (int)strcspn(*assignment, "="), *assignment))
            continue;
        if (!strings_value(&plan->stated_env, name) && !strings_value(&plan->env, name))
            pass_variable(survey, kind, name, *assignment + strlen(name) + 1);
    }
}
