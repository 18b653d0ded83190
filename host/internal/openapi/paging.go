package openapi

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

var (
	// link matches one link of a Link header (RFC 8288), as its URL and parameters.
	link = lazily(`<([^>]*)>((?:[^,"]|"(?:[^"\\]|\\.)*")*)`)
	// relation matches the first rel among those parameters.
	relation = lazily(`(?i)^(?:[^"]|"(?:[^"\\]|\\.)*")*?;\s*rel\s*=\s*(?:"([^"]*)"|([^;\s]*))`)
	// position matches the folded names of parameters that say where a page begins.
	position = lazily(`page|cursor|offset|after|before|since|until|start|skip|marker|continu|next|^(from|last|max|min)(id)?$`)
)

func lazily(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// nextLink returns the URL of the next page, or nil.
func nextLink(header http.Header) *url.URL {
	for _, match := range link().FindAllStringSubmatch(strings.Join(header["Link"], ","), -1) {
		rel := relation().FindStringSubmatch(match[2])
		if rel != nil && slices.Contains(strings.Fields(strings.ToLower(rel[1]+rel[2])), "next") {
			next, _ := url.Parse(match[1])
			return next
		}
	}
	return nil
}

// withNextPage adds to a result how to get the page after it. The link repeats the
// request, pinned values and keys included, perhaps in another spelling. So only
// those arguments are named that the caller chooses, give a position and have moved.
func (op *operation) withNextPage(result rawjson.Value, request *http.Request, response *http.Response, chosen func(string) bool) rawjson.Value {
	if response.Header["Link"] == nil || result.Get("isError").Bool() {
		return result
	}
	next := nextLink(response.Header)
	if next == nil {
		return result
	}
	var moved rawjson.Object
	sent, query := request.URL.Query(), next.Query()
	for _, p := range op.parameters {
		if chosen == nil || !chosen(p.argument) {
			continue
		}
		values := query[p.name]
		if p.in != inQuery || len(values) != 1 || !position().MatchString(fold(p.name)) || strings.EqualFold(values[0], sent.Get(p.name)) {
			continue
		}
		value := rawjson.Value(values[0])
		if p.shape.allows("string") || !value.IsNumber() || rawjson.Check(value) != nil {
			value = rawjson.String(values[0])
		}
		moved.Add(p.argument, value)
	}
	notice := "There is a next page, but no argument of this tool is known to lead to it."
	if arguments := moved.Value(); arguments != rawjson.EmptyObject {
		notice = "There is a next page. It is given by the same call with these arguments changed: " + string(arguments)
	}
	return sdk.WithNotice(result, notice)
}
