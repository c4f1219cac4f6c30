// Package userdata renders an OperatingSystemProfile into the user data of a
// machine, as cloud-init's cloud-config or as an Ignition v3 config. It also
// holds the default profiles.
//
// Invariants:
//   - Every template is evaluated at most once, and neither a value nor a
//     template's output is ever parsed as a template.
//   - A value that profiles print unquoted, as those of Operating System Manager
//     do, holds no character that a shell, systemd, TOML or YAML would act on. Any
//     other value is free text, which the defaults quote.
//   - The outer document is built by a YAML or JSON encoder, never by a template.
//   - The same profile and values give the same bytes, unless a template draws random ones.
//   - An error names a value's key and never quotes the value.
package userdata
