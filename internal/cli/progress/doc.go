// Package progress shows a plan's run, and waits for it to end.
//
// Waiting is driven by a watch of the one Instance. What each state of the
// Instance means for the wait is decided by pure functions. A wait follows one
// run by its uid, so neither an earlier result nor somebody else's later run
// can end it with success.
package progress
