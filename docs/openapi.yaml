openapi: 3.1.0
info:
  title: Cordon
  version: "1"
  description: >-
    The native API of `cordon serve`. Answers may gain members and enumerations may grow. A member or query parameter of
    a request that is not listed here is refused, and a member that is null counts as missing. No text holds a NUL.
security: [{token: []}]

paths:
  /healthz:
    get:
      operationId: getHealth
      security: []
      responses:
        "200":
          description: The server is answering.
          content:
            application/json:
              schema: {type: object, required: [schema_version, status], properties: {status: {const: ok}}}
  /metrics:
    get:
      operationId: getMetrics
      responses:
        "200": {description: Prometheus metrics., content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/capabilities:
    get:
      operationId: getCapabilities
      responses:
        "200":
          description: What each provider can enforce on this host, and what this token may do.
          content: {application/json: {schema: {$ref: "#/components/schemas/Capabilities"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/profiles:
    get:
      operationId: listProfiles
      responses:
        "200":
          description: The profiles that this token may use.
          content:
            application/json:
              schema:
                type: object
                required: [schema_version, profiles]
                properties: {profiles: {type: array, items: {$ref: "#/components/schemas/Profile"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/events:
    get:
      operationId: streamEvents
      parameters: [{$ref: "#/components/parameters/afterEvent"}, {$ref: "#/components/parameters/follow"}]
      responses:
        "200": {$ref: "#/components/responses/Stream"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/receipts/key:
    get:
      operationId: getReceiptKey
      responses:
        "200":
          description: The public key that receipts are signed with.
          content: {application/x-pem-file: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/receipts/verify:
    post:
      operationId: verifyReceipt
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
      responses:
        "200":
          description: The in-toto statement of a receipt that this host signed.
          content: {application/json: {schema: {type: object, required: [_type, subject, predicateType, predicate]}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/sandboxes:
    post:
      operationId: createSandbox
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: {type: "null"}
              properties:
                profile: {type: [string, "null"], default: base, description: NAME or NAME@VERSION.}
                from: {type: [string, "null"], description: "In place of a profile, a snapshot's id or name."}
                options: {type: [object, "null"], description: Keys of a policy file. They may only tighten the profile.}
                metadata: {$ref: "#/components/schemas/TextMap"}
      responses:
        "201": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Failure"}
    get:
      operationId: listSandboxes
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: after, in: query, description: The previous page's `next`., schema: {type: string}}
        - {name: all, in: query, description: Destroyed ones too., schema: {type: boolean}}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/State"}}
        - name: metadata
          in: query
          description: A JSON object whose members must all match.
          schema: {type: string, minLength: 2, format: json-object}
      responses:
        "200":
          description: One page, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [schema_version, sandboxes, next]
                properties:
                  sandboxes: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}
                  next: {type: [string, "null"]}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    get:
      operationId: getSandbox
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: destroySandbox
      responses:
        "204": {description: "Everything in it has ended, now or before."}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/extend:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      operationId: extendSandbox
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: {type: "null"}
              required: [ttl]
              properties:
                ttl:
                  {type: string, format: cordon-duration, description: "From now, such as 30m; cut to the maximum."}
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/fork:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      operationId: forkSandbox
      description: Makes a sandbox that starts from this one as it is now.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: {type: "null"}
              properties:
                options: {type: [object, "null"], description: Keys of a policy file that tighten this sandbox's.}
                metadata: {$ref: "#/components/schemas/TextMap", description: Laid over this sandbox's.}
      responses:
        "201": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/snapshots:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      operationId: takeSnapshot
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: {type: "null"}
              properties:
                name:
                  type: [string, "null"]
                  pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$"
                  description: Unique among the snapshots of the sandbox's owner, and not of an id's form.
      responses:
        "201": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/pause:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      operationId: pauseSandbox
      description: Stops its processes and its TTL. Execs and file operations then get 409. Succeeds if it is paused.
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/resume:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      operationId: resumeSandbox
      description: Succeeds if it is not paused.
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/events:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    get:
      operationId: streamSandboxEvents
      parameters: [{$ref: "#/components/parameters/afterEvent"}, {$ref: "#/components/parameters/follow"}]
      responses:
        "200": {$ref: "#/components/responses/Stream"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/sandboxes/{sandbox}/execs:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      operationId: exec
      description: Streams the output and then the result. Unless it is detached, the command ends with the connection.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Command"}}}}
      responses:
        "200": {$ref: "#/components/responses/Stream"}
        "201":
          description: A detached command's id or, if it could not be started, its result.
          content:
            application/json:
              schema:
                type: object
                required: [schema_version, id, result]
                properties: {id: {type: [string, "null"]}, result: {$ref: "#/components/schemas/ResultOrNull"}}
        default: {$ref: "#/components/responses/Failure"}
    get:
      operationId: listExecs
      responses:
        "200":
          description: The execs that have a process, and the last 64 detached ones that have none.
          content:
            application/json:
              schema:
                type: object
                required: [schema_version, execs]
                properties: {execs: {type: array, items: {$ref: "#/components/schemas/Exec"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/execs/{exec}:
    parameters: [{$ref: "#/components/parameters/sandbox"}, {$ref: "#/components/parameters/exec"}]
    delete:
      operationId: killExec
      responses:
        "204": {description: Its whole tree has ended.}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/execs/{exec}/logs:
    parameters: [{$ref: "#/components/parameters/sandbox"}, {$ref: "#/components/parameters/exec"}]
    get:
      operationId: streamLogs
      description: The last 1 MiB of a detached command's output, and its result if it has ended.
      parameters: [{$ref: "#/components/parameters/follow"}]
      responses:
        "200": {$ref: "#/components/responses/Stream"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/execs/{exec}/input:
    parameters: [{$ref: "#/components/parameters/sandbox"}, {$ref: "#/components/parameters/exec"}]
    post:
      operationId: sendInput
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: {type: "null"}
              not: {required: [text, base64], properties: {text: {type: string}, base64: {type: string}}}
              properties:
                text: {type: [string, "null"]}
                base64: {$ref: "#/components/schemas/Base64"}
                close: {type: [boolean, "null"]}
      responses:
        "204": {description: The command has taken it.}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/execs/{exec}/signal:
    parameters: [{$ref: "#/components/parameters/sandbox"}, {$ref: "#/components/parameters/exec"}]
    post:
      operationId: signalExec
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: {type: "null"}
              required: [signal]
              properties: {signal: {type: integer, minimum: 1, maximum: 64}}
      responses:
        "204": {description: Its process group was signalled.}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/execs/{exec}/resize:
    parameters: [{$ref: "#/components/parameters/sandbox"}, {$ref: "#/components/parameters/exec"}]
    post:
      operationId: resizeTerminal
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Terminal"}}}}
      responses:
        "204": {description: Resized.}
        default: {$ref: "#/components/responses/Failure"}

  /v1/sandboxes/{sandbox}/files:
    parameters:
      - {$ref: "#/components/parameters/sandbox"}
      - {$ref: "#/components/parameters/path"}
      - {$ref: "#/components/parameters/user"}
    get:
      operationId: readFile
      responses:
        "200": {description: The file's bytes., content: {application/octet-stream: {}}}
        default: {$ref: "#/components/responses/Failure"}
    put:
      operationId: writeFile
      description: Makes missing folders. The file appears whole or not at all.
      parameters: [{$ref: "#/components/parameters/mode"}]
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        "200": {$ref: "#/components/responses/File"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: removeFile
      parameters: [{name: recursive, in: query, schema: {type: boolean}}]
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/files/info:
    parameters:
      - {$ref: "#/components/parameters/sandbox"}
      - {$ref: "#/components/parameters/path"}
      - {$ref: "#/components/parameters/user"}
    get:
      operationId: describeFile
      responses:
        "200": {$ref: "#/components/responses/File"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/files/move:
    parameters: [{$ref: "#/components/parameters/sandbox"}, {$ref: "#/components/parameters/user"}]
    post:
      operationId: moveFile
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: {type: "null"}
              required: [from, to]
              properties: {from: {type: string, minLength: 1}, to: {type: string, minLength: 1}}
      responses:
        "204": {description: Moved.}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/folders:
    parameters:
      - {$ref: "#/components/parameters/sandbox"}
      - {$ref: "#/components/parameters/path"}
      - {$ref: "#/components/parameters/user"}
    get:
      operationId: listFolder
      responses:
        "200":
          description: The folder's entries, by name.
          content:
            application/json:
              schema:
                type: object
                required: [schema_version, entries]
                properties: {entries: {type: array, items: {$ref: "#/components/schemas/File"}}}
        default: {$ref: "#/components/responses/Failure"}
    put:
      operationId: makeFolder
      parameters: [{$ref: "#/components/parameters/mode"}]
      responses:
        "204": {description: "It exists now, with its parents."}
        default: {$ref: "#/components/responses/Failure"}

  /v1/sandboxes/{sandbox}/changes:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    get:
      operationId: listChanges
      responses:
        "200": {$ref: "#/components/responses/Changes"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: discardChanges
      responses:
        "204": {description: Discarded.}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/changes/diff:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    get:
      operationId: getDiff
      responses:
        "200": {description: A patch for `git apply`., content: {text/x-diff: {}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/sandboxes/{sandbox}/changes/commit:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      operationId: commitChanges
      description: Writes the changes to the host's folder. It takes an operator's token.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: {type: "null"}
              properties:
                paths: {type: [array, "null"], minItems: 1, items: {type: string}}
                force: {type: [boolean, "null"], description: Overwrite what the host changed meanwhile.}
      responses:
        "200": {$ref: "#/components/responses/Changes"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/snapshots:
    get:
      operationId: listSnapshots
      parameters: [{name: sandbox, in: query, description: Only those of the sandbox with this id., schema: {type: string}}]
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [schema_version, snapshots]
                properties: {snapshots: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/snapshots/{snapshot}:
    parameters: [{name: snapshot, in: path, required: true, description: An id or a name., schema: {type: string}}]
    get:
      operationId: getSnapshot
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: removeSnapshot
      responses:
        "204": {description: Removed. What was made from it stays whole.}
        default: {$ref: "#/components/responses/Failure"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    sandbox: {name: sandbox, in: path, required: true, description: An id or a name., schema: {type: string}}
    exec: {name: exec, in: path, required: true, schema: {type: string}}
    path:
      name: path
      in: query
      required: true
      description: Inside; relative to the workspace.
      schema: {type: string, minLength: 1}
    mode: {name: mode, in: query, description: In octal., schema: {type: string, pattern: "^0*[1-7][0-7]{0,2}$"}}
    user: {name: user, in: query, description: As for an exec., schema: {type: string, minLength: 1}}
    follow: {name: follow, in: query, description: Wait for more., schema: {type: boolean}}
    afterEvent:
      name: after
      in: query
      description: The last sequence number that was seen.
      schema: {type: integer, minimum: 0, maximum: 9223372036854775807}
  responses:
    Failure:
      description: Why the request failed.
      content:
        application/json:
          schema:
            {type: object, required: [schema_version, error], properties: {error: {$ref: "#/components/schemas/Error"}}}
    Snapshot:
      description: What is known of the snapshot.
      content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}
    Sandbox:
      description: The sandbox's record.
      content: {application/json: {schema: {$ref: "#/components/schemas/Sandbox"}}}
    File:
      description: The file, or a link itself.
      content: {application/json: {schema: {$ref: "#/components/schemas/File"}}}
    Changes:
      description: Staged changes.
      content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}
    Stream:
      description: One JSON object on each line.
      content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Line"}}}
  schemas:
    TextMap: {type: [object, "null"], additionalProperties: {type: string}}
    Base64: {type: [string, "null"], format: byte}
    State: {enum: [requested, provisioning, ready, active, paused, expired, failed, destroying, destroyed]}
    Error:
      type: object
      required: [code, message]
      properties:
        code:
          enum: [invalid, unauthorized, refused, not_found, conflict, gone, limit, quota, unsupported, unavailable,
                 timeout, no_space, internal]
        message: {type: string}
    Snapshot:
      type: object
      required: [schema_version, id, name, owner]
      properties:
        id: {type: string}
        name: {type: [string, "null"]}
        sandbox: {type: string}
        owner: {type: [string, "null"]}
        profile: {type: [string, "null"]}
        provider: {type: string}
        created_at: {type: string, format: date-time}
        size_bytes: {type: integer}
        added_bytes: {type: integer, description: What it does not share with earlier snapshots.}
        has_processes: {type: boolean}
        error: {type: string, description: Why it cannot be read. Only the required members are then there.}
    Sandbox:
      type: object
      required: [schema_version, id, name, state, profile, host, actor, tier, provider, created_at, expires_at, staged,
                 reachable, owner, metadata]
      properties:
        id: {type: string}
        name: {type: [string, "null"]}
        state: {$ref: "#/components/schemas/State"}
        profile: {type: [string, "null"]}
        host: {type: string}
        actor: {enum: [adm, agt, atm]}
        tier: {type: [string, "null"]}
        provider: {type: [string, "null"]}
        created_at: {type: string, format: date-time}
        expires_at: {type: [string, "null"], format: date-time}
        ended_at: {type: [string, "null"], format: date-time}
        auto_pause: {type: boolean}
        auto_paused: {type: boolean, description: While it is paused.}
        ttl_left_ms: {type: integer, description: "While it is paused: its TTL once resumed. `expires_at` is then the pause's end."}
        network_filter: {type: object, description: "What E2B's denyOut and allowOut take away from the policy's network."}
        end_reason: {type: [string, "null"]}
        cause: {type: [string, "null"]}
        staged: {type: boolean}
        reachable: {type: boolean}
        owner: {type: [string, "null"]}
        metadata: {type: object}
        policy: {type: object, description: "While it lives, and not in lists: its tier, network rules and limits."}
        limits:
          type: object
          description: Those of the profile, the caller or the server. Null leaves one to the provider's default.
          properties:
            memory_bytes: {type: [integer, "null"]}
            milli_cpus: {type: [integer, "null"]}
            pids: {type: [integer, "null"]}
            disk_bytes: {type: [integer, "null"]}
        enforcement: {type: object, description: "While it lives, and not in lists."}
    Terminal:
      type: object
      additionalProperties: {type: "null"}
      required: [rows, columns]
      properties:
        rows: {type: integer, minimum: 0, maximum: 65535}
        columns: {type: integer, minimum: 0, maximum: 65535}
    Command:
      type: object
      additionalProperties: {type: "null"}
      oneOf:
        - {required: [argv], properties: {argv: {type: array}}}
        - {required: [command], properties: {command: {type: string}}}
      allOf:
        - not: {required: [stdin, stdin_base64], properties: {stdin: {type: string}, stdin_base64: {type: string}}}
        - if: {required: [keep_stdin], properties: {keep_stdin: {const: true}}}
          then: {properties: {stdin: {type: "null"}, stdin_base64: {type: "null"}}}
        - if: {required: [detach], properties: {detach: {const: true}}}
          then: {properties: {receipt: {enum: [false, null]}}}
          else: {properties: {keep_stdin: {enum: [false, null]}, terminal: {type: "null"}}}
      properties:
        argv: {type: [array, "null"], minItems: 1, items: {type: string}}
        command: {type: [string, "null"], description: For /bin/sh -c.}
        env: {$ref: "#/components/schemas/TextMap", propertyNames: {pattern: "^[^=]+$"}}
        cwd: {type: [string, "null"], minLength: 1}
        timeout: {type: [string, "null"], format: cordon-duration, description: Such as 30s.}
        label: {type: [string, "null"], minLength: 1}
        user:
          type: [string, "null"]
          minLength: 1
          description: A name or a number. Any but the default one takes a private root.
        stdin: {type: [string, "null"]}
        stdin_base64: {$ref: "#/components/schemas/Base64"}
        receipt: {type: [boolean, "null"], description: Put a signed receipt beside the result. Not with `detach`.}
        detach: {type: [boolean, "null"]}
        keep_stdin: {type: [boolean, "null"], description: With `detach`; input is sent afterwards.}
        terminal: {oneOf: [{$ref: "#/components/schemas/Terminal"}, {type: "null"}], description: With `detach`.}
    Result:
      type: object
      required: [schema_version, outcome, enforcement, denials]
      properties:
        outcome:
          enum: [exited, signaled, timeout, out_of_memory, cpu_limit, output_limit, energy_limit, killed, refused,
                 failed]
        exit_code: {type: [integer, "null"]}
        signal: {type: [integer, "null"]}
        error: {type: [string, "null"]}
        wall_ms: {type: [integer, "null"]}
        cpu_ms: {type: [integer, "null"]}
        peak_memory_bytes: {type: [integer, "null"]}
        enforcement: {type: object}
        denials: {type: array}
        step: {type: [string, "null"], description: "For `cordon diff` and `cordon undo` on the server's host."}
        held: {type: array, description: "Writes to guarded files that are not in place: `{path, reason}`."}
        cannot_undo: {type: [object, "null"]}
    ResultOrNull: {oneOf: [{$ref: "#/components/schemas/Result"}, {type: "null"}]}
    Receipt:
      type: object
      description: A DSSE envelope.
      required: [payloadType, payload, signatures]
      properties: {payloadType: {type: string}, payload: {type: string}, signatures: {type: array}}
    Exec:
      type: object
      required: [id, state, detached, started_at, pid, argv, terminal, result]
      properties:
        id: {type: string}
        state: {enum: [running, lingering, finished]}
        detached: {type: boolean}
        started_at: {type: string, format: date-time}
        pid: {type: integer}
        argv: {type: array, items: {type: string}}
        terminal: {type: boolean}
        result: {$ref: "#/components/schemas/ResultOrNull"}
    Event:
      type: object
      required: [sequence, time, sandbox_id, event, state, actor]
      properties:
        sequence: {type: integer}
        time: {type: string, format: date-time}
        sandbox_id: {type: string}
        event: {type: string}
        state: {$ref: "#/components/schemas/State"}
        actor: {enum: [adm, agt, atm]}
    Line:
      type: object
      required: [schema_version, type]
      oneOf:
        - properties: {type: {enum: [stdout, stderr]}, text: {type: string}, base64: {type: string}}
          description: "`text` where the piece is whole UTF-8 with no NUL, and otherwise `base64`."
          oneOf: [{required: [text]}, {required: [base64]}]
        - properties: {type: {const: missed}, bytes: {type: integer}}
          required: [bytes]
        - properties:
            type: {const: result}
            result: {$ref: "#/components/schemas/Result"}
            receipt: {$ref: "#/components/schemas/Receipt"}
          required: [result]
        - properties: {type: {const: event}, event: {$ref: "#/components/schemas/Event"}}
          required: [event]
        - properties: {type: {const: error}, error: {$ref: "#/components/schemas/Error"}}
          required: [error]
        - properties: {type: {const: keepalive}}
    File:
      type: object
      required: [schema_version, name, path, type, size_bytes, mode, modified_at, target]
      properties:
        name: {type: string, description: "A byte that is not UTF-8 is U+FFFD, x and two digits, here and in any path."}
        path: {type: string}
        type: {enum: [file, directory, symlink, other]}
        size_bytes: {type: integer}
        mode: {type: integer}
        owner: {type: string}
        group: {type: string}
        modified_at: {type: [string, "null"], format: date-time}
        target: {type: [string, "null"]}
    Changes:
      type: object
      required: [schema_version, id, method, changes, held_back]
      properties:
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
        held_back: {type: array, items: {$ref: "#/components/schemas/Change"}}
        notice: {type: [string, "null"], description: "After a commit: why the stage is kept, with what was held back."}
    Change:
      type: object
      required: [path, change]
      properties: {path: {type: string}, change: {enum: [added, deleted, modified, replaced]}}
    Profile:
      type: object
      required: [id, version, description, policy, inputs, ttl]
      properties: {id: {type: string}, version: {type: string}, policy: {type: object}, inputs: {type: array}}
    Capabilities:
      type: object
      required: [schema_version, version, providers, token]
      properties:
        version: {type: string}
        providers:
          type: array
          items:
            type: object
            required: [name, tier, available, capabilities]
            properties: {capabilities: {type: object, additionalProperties: {type: boolean}}}
        token: {type: object, required: [name, actor, profiles, quota]}
