// Package admission is the mutating webhook: its handler, its certificate and its configuration.
//
// Invariants:
//   - It has no side effects, renders nothing, and asks the API server only on a cache miss.
//   - It owns an Instance's requestedBy, operatorVersionDigest and replication marks. What a
//     client submits for them is never stored, and what it omits is kept.
//   - It signs a spec only over a requester whom it has seen itself: the editor, or the one
//     in a stored spec whose signature is valid.
//   - Called again on its own answer, as after another webhook's edit, it starts no second run.
//   - The API server does not call it for deletes, status writes, the bookkeeper's updates, or
//     metadata edits that leave the replication marks alone. Those work while it is down.
//   - A certificate is served only after the API server has had time to learn to trust it.
package admission
