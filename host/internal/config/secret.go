package config

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// hidden stands for a value that is not shown.
const hidden = "(hidden)"

// secrets is what must not be printed: all that comes from env or a sensitive
// variable.
type secrets map[string]bool

func (s secrets) add(value cty.Value) {
	for text := range scalars(value) {
		if text = strings.TrimSpace(text); text != "" {
			quoted := strconv.Quote(text)
			s[text], s[quoted[1:len(quoted)-1]] = true, true
		}
	}
}

var word = regexp.MustCompile(`\w+`)

// mask hides the secrets in text that another program wrote.
func (s secrets) mask(text string) string {
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(s), func(a, b string) int { return len(b) - len(a) }) {
		// A very short one would be found inside any word.
		if len(secret) > 3 {
			pairs = append(pairs, secret, hidden)
		}
	}
	return word.ReplaceAllStringFunc(strings.NewReplacer(pairs...).Replace(text), func(word string) string {
		if s[word] {
			return hidden
		}
		return word
	})
}

// scalars yields the known strings and numbers in value, as text.
func scalars(value cty.Value) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, part := range cty.DeepValues(value) {
			switch {
			case !part.IsKnown() || part.IsNull():
			case part.Type() == cty.String && !yield(part.AsString()):
				return
			case part.Type() == cty.Number && !yield(numberText(part)):
				return
			}
		}
	}
}

// valueless holds the summaries of those errors of HCL whose details quote no
// value. Any other is taken to quote one.
var valueless = []string{
	"Ambiguous attribute key", "Attempt to get attribute from null value", "Attempt to index null value",
	"Call to unknown function", "Incorrect condition type", "Invalid index", "Invalid operand",
	"Invalid template interpolation value", "Iteration over non-iterable value", "Iteration over null value",
	"Missing map element", "Not enough function arguments", "Null condition", "Operation failed",
	"Too many function arguments", "Unknown variable", "Unsupported attribute",
}

// scrub returns an error of evaluation without the values that HCL attaches to
// it, and for a private expression without those that it may quote.
func scrub(diag *hcl.Diagnostic, private bool) *hcl.Diagnostic {
	clean := &hcl.Diagnostic{Severity: diag.Severity, Summary: diag.Summary, Detail: diag.Detail, Subject: diag.Subject}
	if !private || slices.Contains(valueless, diag.Summary) {
		return clean
	}
	clean.Detail = "The details are left out, since they may quote a secret or a pinned value."
	if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag); ok {
		err := call.FunctionCallError()
		if _, isPath := errors.AsType[*fs.PathError](err); isPath || errors.Is(err, errNumber) {
			clean.Detail = fmt.Sprintf("The call of %s() failed: %v.", call.CalledFunctionName(), withoutPath(err))
		} else {
			clean.Detail = fmt.Sprintf("The call of %s() failed. %s", call.CalledFunctionName(), clean.Detail)
		}
	}
	return clean
}
