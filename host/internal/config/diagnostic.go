package config

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
)

// mistakes collects diagnostics.
type mistakes struct{ diags hcl.Diagnostics }

func (m *mistakes) add(diags ...*hcl.Diagnostic) { m.diags = append(m.diags, diags...) }

func (m *mistakes) fail(at hcl.Range, summary, format string, args ...any) {
	m.add(mistake(at, summary, format, args...))
}

// mistake returns an error at a place, or at none for the zero Range.
func mistake(at hcl.Range, summary, format string, args ...any) *hcl.Diagnostic {
	diag := &hcl.Diagnostic{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(format, args...)}
	if at.Filename != "" {
		diag.Subject = &at
	}
	return diag
}

// suggest returns a question, with a space before it, about the name that given
// is most likely a slip for; or "" when none is near.
func suggest(given string, names []string) string {
	best, limit := "", min(3, 1+len(given)/2)
	for _, name := range names {
		if distance := levenshtein.Distance(strings.ToLower(given), strings.ToLower(name), nil); distance < limit {
			best, limit = name, distance
		}
	}
	if best == "" || best == given {
		return ""
	}
	return fmt.Sprintf(" Did you mean %q?", best)
}

// hint is suggest, but lists the names when none is near.
func hint(given string, names []string) string {
	if near := suggest(given, names); near != "" || len(names) == 0 {
		return near
	}
	return " Expected one of: " + strings.Join(names, ", ") + "."
}

func place(at hcl.Range) string { return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line) }
