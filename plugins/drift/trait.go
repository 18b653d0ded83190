package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// The kinds of trait, in the words that messages use.
const (
	contentType = "content type"
	linkOrigin  = "link origin"
	mimeType    = "MIME type"
)

var kinds = [...]string{contentType, linkOrigin, mimeType}

// maxTraits is how many traits of each kind a tool teaches by itself.
const maxTraits = 64

// trait is one thing that a baseline knows of results.
type trait struct {
	Kind  string `json:"kind"`
	Value string `json:"value"`
}

// traits is a set, in order.
type traits []trait

// traitParts is all that drift is sent of a result.
func traitParts() sdk.Parts {
	return sdk.Parts{
		{"isError"}, {"content", "type"}, {"content", "uri"}, {"content", "mimeType"},
		{"content", "resource", "uri"}, {"content", "resource", "mimeType"},
	}
}

// traitsOf returns the traits of the well-formed blocks of a result.
func traitsOf(result rawjson.Value) traits {
	var all traits
	add := func(kind, value string) {
		if short := clip(value); short != value {
			value = short + digest(value)[:32]
		}
		if value != "" {
			all = append(all, trait{kind, value})
		}
	}
	for content := range result.Get("content").Elements() {
		typ := content.Get("type").Text()
		if typ == "" {
			continue
		}
		add(contentType, typ)
		if typ == "resource" {
			content = content.Get("resource")
		}
		if typ == "resource" || typ == "resource_link" {
			add(linkOrigin, origin(content.Get("uri").Text()))
		}
		essence, _, _ := strings.Cut(content.Get("mimeType").Text(), ";")
		add(mimeType, strings.ToLower(strings.TrimSpace(essence)))
	}
	return all.sorted()
}

// origin returns the scheme, host and port of a URI, and never a password. It
// does not use net/url, which refuses much that a browser would follow.
func origin(uri string) string {
	if uri == "" {
		return ""
	}
	uri = strings.TrimFunc(uri, func(r rune) bool { return r <= ' ' })
	for _, skipped := range []string{"\t", "\r", "\n"} {
		uri = strings.ReplaceAll(uri, skipped, "")
	}
	scheme, rest := "", uri
	if i := strings.IndexAny(uri, `:/\?#`); i >= 0 && uri[i] == ':' {
		scheme, rest = strings.ToLower(uri[:i+1]), uri[i+1:]
	}
	switch path := strings.TrimLeft(rest, `/\`); {
	case scheme == "http:", scheme == "https:":
		rest = path
	case len(rest)-len(path) >= 2:
		rest = rest[2:]
	default:
		return cmp.Or(scheme, "(relative)")
	}
	if i := strings.IndexAny(rest, "/?#"); i >= 0 {
		rest = rest[:i]
	}
	// Clients disagree on whether a backslash ends the host, so both readings count.
	host := func(authority string) string { return strings.ToLower(authority[strings.LastIndex(authority, "@")+1:]) }
	before, _, _ := strings.Cut(rest, `\`)
	hosts := host(before)
	if strings.Contains(rest[len(before):], "@") {
		hosts += `\@` + host(rest)
	}
	switch scheme {
	case "http:":
		hosts = strings.TrimSuffix(hosts, ":80")
	case "https:":
		hosts = strings.TrimSuffix(hosts, ":443")
	}
	return scheme + "//" + hosts
}

func compareTraits(a, b trait) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Value, b.Value))
}

func (ts traits) sorted() traits {
	slices.SortFunc(ts, compareTraits)
	return slices.Compact(ts)
}

func (ts traits) where(keep func(trait) bool) (kept traits) {
	for _, t := range ts {
		if keep(t) {
			kept = append(kept, t)
		}
	}
	return kept
}

func (ts traits) of(kind string) traits {
	return ts.where(func(t trait) bool { return t.Kind == kind })
}

func (ts traits) without(others traits) traits {
	return ts.where(func(t trait) bool {
		_, found := slices.BinarySearchFunc(others, t, compareTraits)
		return !found
	})
}

// fitting returns those of more that ts lacks and has room for.
func (ts traits) fitting(more traits) (fit traits) {
	if more = more.without(ts); more == nil {
		return nil
	}
	for _, kind := range kinds {
		fresh := more.of(kind)
		fit = append(fit, fresh[:min(len(fresh), max(0, maxTraits-len(ts.of(kind))))]...)
	}
	return fit.sorted()
}

func (ts traits) with(more traits) traits { return slices.Concat(ts, more).sorted() }

// against describes ts as news, as in: a new content type image (known: text).
func (ts traits) against(known traits) string {
	var phrases []string
	for _, kind := range kinds {
		fresh, noun := ts.of(kind), "a new "+kind
		if len(fresh) > 1 {
			noun = "new " + kind + "s"
		}
		if len(fresh) == 0 {
			continue
		}
		phrase := noun + " " + fresh.values()
		if old := known.of(kind); old != nil {
			phrase += fmt.Sprintf(" (known: %s)", old.values())
		}
		phrases = append(phrases, phrase)
	}
	return strings.Join(phrases, " and ")
}

func (ts traits) values() string {
	return enumerate(ts, maxTraits, ", ", func(t trait) string {
		if escaped := sdk.Printable(t.Value); escaped == t.Value && !strings.ContainsAny(escaped, ` ,"`) {
			return t.Value
		}
		return quote(t.Value)
	})
}
