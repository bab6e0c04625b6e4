#include "plan/socket_risks.h"

#include "base/scope.h"

#include <fnmatch.h>
#include <string.h>

#define AS_OWNER "run anything outside the sandbox, often as root"
#define AS_USER "run anything outside the sandbox, as you"

enum { MAX_PATTERNS = 20, MAX_VARIABLES = 4 };

/* A pattern is for the last names of a path. */
static const struct kind {
    struct socket_risk risk;
    const char *patterns[MAX_PATTERNS];
    const char *variables[MAX_VARIABLES];
} kinds[] = {
    { { "a container engine's", AS_OWNER, false },
      { "docker*.sock", "docker.socket", "podman*.sock", "io.podman", "containerd*.sock*", "crio.sock",
        "cri-dockerd.sock", "buildkitd.sock", "balena*.sock", "kubelet.sock", "lxd/unix.socket*", "incus/unix.socket*",
        "containerd/s/*" },
      { "DOCKER_HOST", "CONTAINER_HOST", "CONTAINERD_ADDRESS" } },
    { { "a virtual machine manager's", AS_OWNER, false },
      { "libvirt*-sock", "virt*d*-sock", "*.qmp", "qmp.sock", "multipass_socket" },
      { NULL } },
    { { "a service or package manager's", AS_OWNER, false },
      { "systemd/private", "io.systemd.*", "snapd.socket", "supervisor*.sock" },
      { NULL } },
    { { "D-Bus's", "have the host's services start programs, and ask them for stored passwords", false },
      { "bus", "bus_*", "*_bus_socket", "dbus-*" },
      { "DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS" } },
    { { "the desktop's", "read your screen and clipboard, and may type into other windows or start programs", false },
      { ".X11-unix/*", "wayland-*", "sway-ipc.*", "i3/ipc-socket.*", "hypr/*/.socket.sock" },
      { "WAYLAND_DISPLAY", "SWAYSOCK", "I3SOCK" } },
    { { "a terminal's or editor's", AS_USER, false },
      { "tmux-*/*", "tmux*.sock", "screen*/S-*/*", ".screen/*", "zellij*/*/*", "wezterm/*", "emacs*/server", "nvim.*",
        "vscode-ipc-*" },
      { "TMUX", "KITTY_LISTEN_ON", "NVIM", "VSCODE_IPC_HOOK_CLI" } },
    { { "ssh's", "log in as you, and change what an agent holds; --ssh-agent allows only signing", true },
      { "ssh-*/agent.*", "*ssh-agent*", "ssh_auth_sock", "openssh_agent", "keyring*/ssh", "gcr/ssh", "S.gpg-agent.ssh",
        ".1password/agent.sock", ".ssh/*", ".ssh/*/*" },
      { "SSH_AUTH_SOCK" } },
    { { "a key store's", "sign and decrypt as you", true },
      { "S.gpg-agent*", "S.scdaemon", "keyring*/control", "keyring*/pkcs11", "pcscd.comm", "credential/socket",
        ".git-credential-cache/socket" },
      { NULL } },
};

static bool ends_like(const char *path, const char *pattern)
{
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/'))
        if (fnmatch(pattern, slash + 1, FNM_PATHNAME) == 0)
            return true;
    return false;
}

/* Such as "unix:///run/a.sock", "unix:path=/run/bus,guid=1" or "/tmp/tmux-0/default,12,0". */
static bool is_named_by(const char *variable, const struct resolution *found)
{
    const char *value = getenv(variable);
    const char *start = value ? strchr(value, '/') : NULL;
    AUTO_FREE char *path = start ? strndup(start, strcspn(start, ",;")) : NULL;
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_dev == found->status.st_dev &&
           status.st_ino == found->status.st_ino;
}

static bool is_of_kind(const struct resolution *found, const struct kind *kind)
{
    for (size_t i = 0; i < MAX_PATTERNS && kind->patterns[i]; i++) {
        if (ends_like(found->real, kind->patterns[i]))
            return true;
        for (size_t link = 0; link < found->links.count; link++)
            if (ends_like(found->links.items[link], kind->patterns[i]))
                return true;
    }
    for (size_t i = 0; i < MAX_VARIABLES && kind->variables[i]; i++)
        if (is_named_by(kind->variables[i], found))
            return true;
    return false;
}

const struct socket_risk *socket_risk_of(const struct resolution *found)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (is_of_kind(found, &kinds[i]))
            return &kinds[i].risk;
    return NULL;
}
