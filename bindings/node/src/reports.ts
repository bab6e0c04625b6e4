/** The types of the library's reports. They have the fields of the command's --json output, of which more may come. */

export type Report = Record<string, unknown>;

export interface Denial extends Report {
  kind: string;
  target: string;
  rule: string;
  remedy: string | null;
}

export interface FileInfo extends Report {
  name: string;
  path: string;
  type: "file" | "directory" | "symlink" | "other";
  size_bytes: number;
  mode: number;
  uid: number;
  gid: number;
  modified_at: string | null;
  target: string | null;
  target_type: string | null;
}

export interface FileEvent extends Report {
  type: "create" | "write" | "remove" | "rename" | "chmod" | "overflow";
  path: string;
}

export interface Change extends Report {
  path: string;
  change: string;
  type: string | null;
  conflict: string | null;
}

export interface Changes extends Report {
  changes: Change[];
  step?: string | null;
  staged?: boolean;
  not_undone?: Report[];
}

export interface Snapshot extends Report {
  id: string;
  name: string | null;
  sandbox: string;
  provider: string;
  host: string | null;
  created_at: string;
  size_bytes: number;
  has_processes: boolean;
}
