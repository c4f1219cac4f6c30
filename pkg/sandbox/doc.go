// Package sandbox runs Go templates that somebody else wrote.
//
// Invariants:
//   - A template reaches no environment variable, file or network, and cannot
//     change the data that it is given.
//   - Steps, memory, output, depth and time are bounded. The checks are compiled
//     into the parse tree and run on the caller's goroutine, so nothing is left
//     running after a failure.
//   - A function that could exceed a limit in one call is refused before the call.
//   - An error never quotes data, except for the message that a template gives `fail`.
package sandbox
