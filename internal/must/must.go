// Package must ends a test at an error in a step that the test is not about.
package must

import "testing"

// Succeed fails the test at once unless err is nil.
func Succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Value returns a call's result, and panics at its error.
func Value[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
