#include "workspace/guard/table.h"

const struct table_row table_rows[] = {
    /* Editors */
    { ".vscode/tasks.json", "VS Code", "VS Code runs its tasks" },
    { ".vscode/settings.json", "VS Code", "VS Code runs the programs that it names" },
    { "*.code-workspace", "VS Code", "VS Code runs the programs that it names" },
    { ".vscode/mcp.json", "VS Code", "VS Code starts its servers" },
    { ".devcontainer.json", "Dev Containers", "a dev container runs its commands on the host" },
    { ".devcontainer/", "Dev Containers", "a dev container runs its commands on the host" },
    { ".zed/settings.json", "Zed", "Zed runs the programs that it names" },
    { ".zed/tasks.json", "Zed", "Zed runs the programs that it names" },
    { ".exrc", "Vim", "Vim and Neovim run it" },
    { ".vimrc", "Vim", "Vim and Neovim run it" },
    { ".nvimrc", "Vim", "Vim and Neovim run it" },
    { ".nvim.lua", "Vim", "Vim and Neovim run it" },
    /* Agents */
    { ".claude/settings.json", "Claude Code", "Claude Code takes hooks and permissions from it" },
    { ".claude/settings.local.json", "Claude Code", "Claude Code takes hooks and permissions from it" },
    { ".claude/hooks/", "Claude Code", "Claude Code runs it as a hook" },
    { ".mcp.json", "Claude Code", "agents start its servers" },
    /* Hook managers */
    { ".husky/", "husky", "husky runs it as a git hook" },
    { ".pre-commit-config.yaml", "pre-commit", "pre-commit runs its hooks" },
    { "lefthook.yml", "lefthook", "lefthook runs its hooks" },
    { ".lefthook/", "lefthook", "lefthook runs its hooks" },
    { 0 },
};

const char *const table_dependency_folders[] = { "node_modules",  "vendor", ".venv", "venv",
                                                 "site-packages", "target", NULL };
