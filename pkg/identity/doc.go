// Package identity decides on whose behalf the controller acts, and proves it.
//
// Invariants:
//   - A request made through Impersonating carries the user in its context, or fails.
//     There is no fallback to the controller's own rights.
//   - An Instance's signature covers its namespace, its name and its whole spec, so a
//     requester cannot be moved to another Instance or kept across an unadmitted edit.
//   - Every use of the key names a purpose, so a sum made for one is useless for another.
package identity
