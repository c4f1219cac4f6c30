// Package yamldoc reads the YAML files that people write.
//
// Invariants:
//   - A scalar keeps its spelling: 1.10, 1000000, yes and 2024-01-02 are read as that text.
//   - A byte order mark and CRLF line endings make no difference.
//   - A parsed document holds no alias, merge key or repeated key, and its cost is bounded.
//   - An error names a line where there is one, and never quotes a value, which may be a secret.
package yamldoc
