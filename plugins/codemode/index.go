package codemode

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/belay-mcp/belay/sdk/schema"
)

// The usual constants of BM25, and how many times a word of a tool's name counts.
const (
	saturation = 1.2
	lengthBias = 0.75
	nameWeight = 3
)

// index ranks the tools of one catalog.
type index struct {
	entries  []*entry
	byName   map[string]*entry
	postings map[string][]posting
	// unavailable has a line for each server whose tools are missing.
	unavailable []string
}

type entry struct {
	name, summary string
	signature     func() string
}

// posting is what one word adds to the score of one entry.
type posting struct {
	entry int
	score float64
}

func newIndex(catalog *sdk.Catalog) *index {
	x := &index{byName: map[string]*entry{}, postings: map[string][]posting{}}
	lengths, total := make([]float64, len(catalog.Tools)), 0.0
	for i, tool := range catalog.Tools {
		name, description := tool.Definition.Get("name").Text(), tool.Definition.Get("description").Text()
		e := &entry{name: name, summary: name, signature: sync.OnceValue(func() string { return signature(tool.Definition) })}
		if description != "" {
			e.summary += ": " + clip(oneLine(description), 200)
		}
		x.entries, x.byName[name] = append(x.entries, e), e

		text := strings.Repeat(name+" ", nameWeight) + tool.Definition.Get("title").Text() + " " + description + " " +
			strings.Join(argumentNames(tool.Definition.Get("inputSchema")), " ")
		counts := map[string]float64{}
		for _, word := range words(text) {
			counts[word]++
			lengths[i]++
		}
		total += lengths[i]
		for word, count := range counts {
			x.postings[word] = append(x.postings[word], posting{i, count})
		}
	}
	// A score does not depend on the query, so counts become scores here.
	tools := float64(len(lengths))
	for _, postings := range x.postings {
		having := float64(len(postings))
		rarity := math.Log(1 + (tools-having+0.5)/(having+0.5))
		for i, p := range postings {
			length := 1 - lengthBias + lengthBias*lengths[p.entry]*tools/total
			postings[i].score = rarity * p.score * (saturation + 1) / (p.score + saturation*length)
		}
	}
	for _, server := range slices.Sorted(maps.Keys(catalog.Unavailable)) {
		x.unavailable = append(x.unavailable, fmt.Sprintf("(The server %q is unavailable, so its tools are missing.)", server))
	}
	return x
}

// argumentNames also looks where the root of a schema leads by $ref or a branch.
func argumentNames(root rawjson.Value) []string {
	var names []string
	definitions, schemas := schema.New(root), []rawjson.Value{root}
	for i := 0; i < len(schemas) && i < maxTypes; i++ {
		for key, value := range schemas[i].Members() {
			switch key {
			case "properties":
				for name := range value.Members() {
					names = append(names, name)
				}
			case "allOf", "anyOf", "oneOf":
				schemas = slices.AppendSeq(schemas, value.Elements())
			case "$ref":
				if target := definitions.Resolve(value); !slices.Contains(schemas, target) {
					schemas = append(schemas, target)
				}
			}
		}
	}
	return names
}

// search returns the entries that have a word of the query, best first. A tool of
// exactly that name leads, and an empty query gives all in the catalog's order.
func (x *index) search(query string) []*entry {
	query = strings.TrimSpace(query)
	if query == "" {
		return x.entries
	}
	scores := make([]float64, len(x.entries))
	for _, word := range slices.Compact(slices.Sorted(slices.Values(words(query)))) {
		for _, p := range x.postings[word] {
			scores[p.entry] += p.score
		}
	}
	var ranked []posting
	for i, score := range scores {
		if x.entries[i].name == query {
			score = math.Inf(1)
		}
		if score > 0 {
			ranked = append(ranked, posting{i, score})
		}
	}
	slices.SortFunc(ranked, func(a, b posting) int { return cmp.Or(cmp.Compare(b.score, a.score), a.entry-b.entry) })
	hits := make([]*entry, len(ranked))
	for i, p := range ranked {
		hits[i] = x.entries[p.entry]
	}
	return hits
}

// indexes keeps the indexes of the catalogs that were used last, since callers may
// have catalogs of their own.
type indexes struct {
	mu     sync.Mutex
	recent []versioned
}

type versioned struct {
	version string
	index   func() *index
}

func (c *indexes) of(catalog *sdk.Catalog) *index {
	if catalog.Version == "" {
		return newIndex(catalog)
	}
	kept := versioned{catalog.Version, sync.OnceValue(func() *index { return newIndex(catalog) })}
	c.mu.Lock()
	if i := slices.IndexFunc(c.recent, func(v versioned) bool { return v.version == kept.version }); i >= 0 {
		kept = c.recent[i]
		c.recent = slices.Delete(c.recent, i, i+1)
	} else if len(c.recent) == maxIndexes {
		c.recent = slices.Delete(c.recent, 0, 1)
	}
	c.recent = append(c.recent, kept)
	c.mu.Unlock()
	return kept.index()
}
