// Package record keeps an Instance's books: the render of its latest run, every
// object as last applied, and the values that `once` generated.
//
// Invariants:
//   - A record is signed over its format, its content and the Instance's UID. Whoever
//     may edit the namespace's Secrets can destroy a record, but not forge one.
//   - A record changes atomically, even when it spans several Secrets: the head is
//     written last, and its signature names the parts that belong to it.
//   - A Record that a Store returned is shared, and must not be modified.
package record
