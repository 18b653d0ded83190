package upstream

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// list asks for every page of a list.
func (c *conn) list(into *Listing, method string, params, capabilities rawjson.Value) error {
	into.Capabilities, into.Instructions, into.Modern = c.capabilities, c.instructions, c.modern
	kind, ok := wire.Lists[method]
	// Some servers have tools and forget to declare them.
	if !ok || (method != wire.ListTools && !c.capabilities.Get(kind.Capability).Exists()) {
		return nil
	}
	for pages, size := 1, 0; ; pages++ {
		text, err := c.request(c.ctx, &Request{Method: method, Params: params}, capabilities)
		if pages == 1 && wire.Code(err) == wire.MethodNotFound {
			return nil
		} else if err != nil {
			return err
		}
		p := c.readPage(text, kind.Member)
		into.add(p)
		switch size += len(text); {
		case p.err != nil:
			return p.err
		case len(into.Items) > limit.Items:
			return fmt.Errorf("it lists more than the limit of %d %s", limit.Items, kind.Member)
		case size > limit.ListBytes:
			return fmt.Errorf("its list is larger than the limit of %d MiB", limit.ListBytes>>20)
		case p.cursor.Text() == "":
			return nil
		case pages == limit.Pages || p.cursor == params.Get("cursor"):
			return fmt.Errorf("its list does not end within the limit of %d pages", limit.Pages)
		}
		params = params.With("cursor", p.cursor)
	}
}

// A page is one result of a list, taken apart. It is never changed.
type page struct {
	text   rawjson.Value
	member string

	items        []rawjson.Value
	cursor, rest rawjson.Value
	err          error
}

func (c *conn) readPage(text rawjson.Value, member string) *page {
	if last := c.listed.Load(); last != nil && last.member == member && last.text == text {
		return last
	}
	p := &page{text: text, member: member}
	var rest rawjson.Object
	for key, value := range text.Members() {
		switch key {
		case member:
			p.items = slices.AppendSeq(p.items, value.Elements())
		case "nextCursor":
			p.cursor = value
		default:
			rest.Add(key, value)
		}
	}
	p.rest = rest.Value()
	p.err = rawjson.Check(p.rest)
	return p
}

func (l *Listing) add(p *page) {
	l.Items = append(l.Items, p.items...)
	ttl := max(min(p.rest.Get("ttlMs").Int(), 1<<40), 0)
	if l.Rest == "" {
		l.Rest, l.TTL = p.rest, ttl
	}
	l.TTL, l.Private = min(l.TTL, ttl), l.Private || p.rest.Get("cacheScope").Text() != "public"
	if l.Expires = (time.Time{}); l.TTL > 0 {
		l.Expires = time.Now().Add(time.Duration(l.TTL) * time.Millisecond)
	}
}
