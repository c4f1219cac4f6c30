// Package profile keeps the default OperatingSystemProfiles as this build embeds them.
//
// Invariants:
//   - A default is known by its name and judged by its content, never by its version.
//   - Only the spec is overwritten. Labels, annotations and finalizers stay.
//   - A profile of any other name is never written.
//   - A default that matches costs no request.
package profile
