// Package workqueue is the one worker loop that every controller runs.
//
// Invariants:
//   - A key is synced by one worker at a time, and again if it was added meanwhile.
//   - A key is never dropped for failing. Only a [Permanent] error ends its retries.
//   - A change goes ahead of the backlog that a restart leaves, and namespaces take
//     turns, so that neither a restart nor one busy tenant delays everybody else.
//   - A panic fails one sync, not the process.
//   - [Queue.Run] returns only after its workers have.
package workqueue
