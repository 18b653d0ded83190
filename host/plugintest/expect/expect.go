// Package expect holds the small checks that tests of many packages make.
package expect

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// Equal checks that got is want.
func Equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	Is(t, "the value", got, want)
}

// Is is [Equal] for a value with a name.
func Is[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		differs(t, what, got, want)
	}
}

// Alike is [Is] by [reflect.DeepEqual].
func Alike[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		differs(t, what, got, want)
	}
}

func differs[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	t.Errorf("%s:\n got %.8000s\nwant %.8000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
}

// Holds checks that each part is in text.
func Holds[T ~string](t testing.TB, text T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(text), part) {
			t.Errorf("%q is not in:\n%.4000s", part, text)
		}
	}
}

// Lacks checks that no part is in text.
func Lacks[T ~string](t testing.TB, text T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(string(text), part) {
			t.Errorf("%q is in:\n%.4000s", part, text)
		}
	}
}

// NoError ends the test at an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns the value of a call that does not fail, and panics if it did.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Write writes a file with its folders, and returns its path.
func Write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
