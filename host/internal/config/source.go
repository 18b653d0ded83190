package config

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

const (
	lockFile      = "belay.lock.hcl"
	backslashHint = `A backslash starts an escape. In a Windows path, double each one ("C:\\Users\\x") or use forward slashes ("C:/Users/x").`
)

var errEncoding = errors.New("it is not UTF-8 text; save it as UTF-8")

// Files lists the files that Load reads for a path, in order.
func Files(path string) ([]string, hcl.Diagnostics) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, hcl.Diagnostics{unreadable(path, err)}
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, hcl.Diagnostics{unreadable(path, err)}
	}
	var files []string
	for _, entry := range entries {
		name := entry.Name()
		// Editors and file managers leave names such as .#a.hcl and ._a.hcl.
		if filepath.Ext(name) == ".hcl" && name != lockFile && !entry.IsDir() && !strings.ContainsAny(name[:1], ".#~") {
			files = append(files, filepath.Join(path, name))
		}
	}
	if files == nil {
		return nil, hcl.Diagnostics{mistake(hcl.Range{}, "No configuration",
			"The folder %q has no .hcl file. Name a file or folder with -c, or write one with `belay init`.", path)}
	}
	return files, nil
}

// Format returns src in the standard layout, with the line ends that it had.
// When src has a mistake in its syntax, it is returned as it is.
func Format(src []byte, filename string) ([]byte, hcl.Diagnostics) {
	text, err := plainText(src)
	if err != nil {
		return src, hcl.Diagnostics{unreadable(filename, err)}
	}
	if _, diags := parse(text, filename); diags.HasErrors() {
		return src, diags
	}
	text = hclwrite.Format(text)
	if bytes.Contains(src, []byte("\r\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return text, nil
}

func unreadable(path string, err error) *hcl.Diagnostic {
	return mistake(hcl.Range{}, "Cannot read the configuration", "%s: %v.", path, withoutPath(err))
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func readText(path string) ([]byte, error) {
	src, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := plainText(src)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return text, nil
}

// plainText drops what an editor adds, so that a file means the same everywhere.
func plainText(src []byte) ([]byte, error) {
	// UTF-16 without a byte order mark can be valid UTF-8, but is full of zeros.
	if !utf8.Valid(src) || bytes.IndexByte(src, 0) >= 0 {
		return nil, errEncoding
	}
	return bytes.ReplaceAll(bytes.TrimPrefix(src, []byte("\uFEFF")), []byte("\r\n"), []byte("\n")), nil
}

// parse returns no body when a mistake leaves the file's structure in doubt.
func parse(text []byte, filename string) (*hclsyntax.Body, hcl.Diagnostics) {
	file, found := hclsyntax.ParseConfig(text, filename, hcl.InitialPos)
	body, _ := file.Body.(*hclsyntax.Body)
	var diags hcl.Diagnostics
	for _, diag := range found {
		// One slip, such as a missing quote, sets off several errors.
		repeat := len(diags) > 0 && diags[len(diags)-1].Summary == diag.Summary
		switch diag.Summary {
		case "Invalid escape sequence":
			diag.Detail = backslashHint
			repeat = repeat && diags[len(diags)-1].Subject.Start.Line == diag.Subject.Start.Line
		case "Attribute redefined":
			repeat = false
		default:
			body = nil
		}
		if !repeat {
			diags = append(diags, diag)
		}
	}
	return body, diags
}

// inspect reports what HCL accepts but Belay does not, and bounds arithmetic.
func inspect(body *hclsyntax.Body) hcl.Diagnostics {
	return hclsyntax.VisitAll(body, func(n hclsyntax.Node) hcl.Diagnostics {
		switch expr := n.(type) {
		case *hclsyntax.BinaryOpExpr:
			expr.Op = boundedOperation(expr.Op)
		case *hclsyntax.UnaryOpExpr:
			expr.Op = boundedOperation(expr.Op)
		case *hclsyntax.LiteralValueExpr:
			if checkNumbers(expr.Val) != nil {
				return hcl.Diagnostics{mistake(expr.Range(), "Invalid number", "This number is too large or too small.")}
			}
		case *hclsyntax.ObjectConsExpr:
			return repeatedKeys(expr)
		}
		return nil
	})
}

// repeatedKeys refuses what HCL would settle by dropping the earlier value.
func repeatedKeys(object *hclsyntax.ObjectConsExpr) (diags hcl.Diagnostics) {
	seen := map[string]bool{}
	for _, item := range object.Items {
		key, keyDiags := item.KeyExpr.Value(nil)
		if keyDiags.HasErrors() || key.Type() != cty.String || !key.IsKnown() || key.IsNull() {
			continue
		}
		if seen[key.AsString()] {
			diags = append(diags, repeatedKey(item.KeyExpr.Range()))
		}
		seen[key.AsString()] = true
	}
	return diags
}

func repeatedKey(at hcl.Range) *hcl.Diagnostic {
	return mistake(at, "Duplicate key", "The object has this key already. Merge the two values into one.")
}

func inFileOrder(attributes hclsyntax.Attributes) []*hclsyntax.Attribute {
	sorted := make([]*hclsyntax.Attribute, 0, len(attributes))
	for _, attribute := range attributes {
		sorted = append(sorted, attribute)
	}
	slices.SortFunc(sorted, func(a, b *hclsyntax.Attribute) int { return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte })
	return sorted
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
