// Package packages loads, resolves, verifies and archives packages in KUDO's format.
//
// Invariants:
//   - An archive is read in memory, within the limits in files.go, and never unpacked to disk.
//   - A package that came in an archive refers to no file outside that archive.
//   - The same files give the same archive, byte for byte.
//   - Line endings and byte order marks do not change the OperatorVersion.
//   - Nothing is fetched from a server that the user or the package did not name.
package packages
