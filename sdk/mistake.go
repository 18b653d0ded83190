package sdk

import (
	"errors"
	"fmt"
	"slices"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// Place is a spot in the configuration.
type Place struct {
	server string
	path   []string
}

// At returns a place in the plugin's block: an attribute and then keys or decimal
// indexes inside its value, or the name of a nested block, its index among those,
// and so on. The host marks as much of the path as it finds.
func At(path ...string) Place { return Place{path: path} }

// At returns a place inside p.
func (p Place) At(path ...string) Place { return Place{p.server, slices.Concat(p.path, path)} }

// Errorf returns a mistake at p, for Setup to return. Leave values that may be
// secret out of it: the host shows the source.
func (p Place) Errorf(format string, args ...any) *Mistake {
	return &Mistake{place: p, summary: fmt.Sprintf(format, args...)}
}

// Warnf is like Errorf, but the plugin starts all the same, with the hooks that
// Setup returned beside it.
func (p Place) Warnf(format string, args ...any) *Mistake {
	m := p.Errorf(format, args...)
	m.warning = true
	return m
}

// overlaps reports whether one of the places is inside the other.
func (p Place) overlaps(other Place) bool {
	n := min(len(p.path), len(other.path))
	return p.server == other.server && slices.Equal(p.path[:n], other.path[:n])
}

// Mistake is an error in the configuration, which the host shows with its source.
//
// Under `belay validate` an unknown value leaves its field zero, unless that is a
// [Value]. A mistake at such a field is dropped, as is an error with no place.
type Mistake struct {
	place           Place
	summary, detail string
	warning         bool
}

func (m *Mistake) Error() string { return m.summary }

// Detail adds a longer text that says what to do, and returns m.
func (m *Mistake) Detail(format string, args ...any) *Mistake {
	m.detail = fmt.Sprintf(format, args...)
	return m
}

// diagnostics returns the mistakes in err that no unknown value may have caused.
func diagnostics(err error, unknown []Place) []*protocol.Diagnostic {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []*protocol.Diagnostic
		for _, err := range joined.Unwrap() {
			all = append(all, diagnostics(err, unknown)...)
		}
		return all
	}
	m, ok := err.(*Mistake) //nolint:errorlint // What wraps a mistake may wrap several.
	if !ok {
		if _, wraps := errors.AsType[*Mistake](err); wraps && errors.Unwrap(err) != nil {
			return diagnostics(errors.Unwrap(err), unknown)
		}
		if len(unknown) > 0 {
			return nil
		}
		m = &Mistake{summary: err.Error()}
	}
	if slices.ContainsFunc(unknown, m.place.overlaps) {
		return nil
	}
	return []*protocol.Diagnostic{{Summary: m.summary, Detail: m.detail, Server: m.place.server, Path: m.place.path, Warning: m.warning}}
}
