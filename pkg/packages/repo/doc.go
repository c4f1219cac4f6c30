// Package repo reads and writes package repositories: a web folder of archives
// with an index.yaml, and the user's list of such folders.
//
// Invariants:
//   - There is no default repository.
//   - A download is bounded in time and size, and checked against its digest if one is known.
//   - A password or token in a URL appears in no message.
package repo
