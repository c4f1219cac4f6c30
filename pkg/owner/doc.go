// Package owner ties objects to an owner where owner references cannot reach, across
// namespaces and scopes, and wakes the owner when they change.
//
// [Set], [Of] and [Handler] work with any client-go informer, and use the same two
// annotations as operator-lib. [Watches] is for a controller whose children can be of
// any kind, and [References] for single objects that it reads but does not own.
//
// Invariants:
//   - Anybody can write a mark, so marks only wake an owner. They prove no right.
//   - Nothing polls. A watch starts with its first user and stops soon after its last.
//   - A kind that cannot be listed fails only the reads of that kind, and fails them fast.
//   - A read never returns anything older than a write that was made through [Watches.Write].
package owner
