// Package resource reads, compares, applies and deletes objects of any kind,
// and judges their health. It knows nothing of plans or of who owns what.
//
// Its invariants:
//
//   - Every write is guarded. A create fails if the object exists; an update or
//     a delete names the UID; a write computed from the live object also names
//     the resourceVersion that it was computed from.
//   - Objects are written by forced server-side apply under FieldManager. A
//     field is removed by taking it into that manager's set and applying
//     without it, so the content changes in one write.
//   - A rendered field has drifted only if its value differs and FieldManager no
//     longer owns it. Defaulting and mutating webhooks leave ownership alone, so
//     they never count, and a repair always ends the drift that it was made for.
//   - Arguments are never modified, except by Place.
//   - Errors, warnings and differences name fields. They never hold a Secret's value.
package resource
