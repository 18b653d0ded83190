package config

import (
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// Locate gives a plugin's diagnostic its place in the source.
func (b *Binding) Locate(complaint *protocol.Diagnostic) *hcl.Diagnostic {
	source := b.plugin.block
	for _, server := range b.agent.Servers {
		if server.Name == complaint.GetServer() && server.block != nil {
			source = server.block
		}
	}
	at, n := source.find(complaint.GetPath())
	secrets := b.agent.config.secrets
	diag := mistake(at, secrets.mask(complaint.GetSummary()), "%s", secrets.mask(complaint.GetDetail()))
	// A parser's error may quote a piece of a setting, which mask cannot know.
	if n != nil && n.secret && n.children == nil && source == b.plugin.block {
		diag.Detail = "The details are left out, since they may quote a secret."
	}
	if complaint.GetWarning() {
		diag.Severity = hcl.DiagWarning
	}
	return diag
}

// find follows as much of path as it can. The node is nil if it ends at a block.
func (b *block) find(path []string) (hcl.Range, *node) {
	if len(path) == 0 {
		return b.at, nil
	}
	if n := b.attribute(path[0]); n != nil {
		n = n.find(path[1:])
		return n.at, n
	}
	blocks := b.blocksOf(path[0])
	if len(blocks) == 0 {
		return b.at, nil
	}
	if len(path) > 1 {
		if i, ok := index(path[1], len(blocks)); ok {
			return blocks[i].find(path[2:])
		}
	}
	return blocks[0].at, nil
}

func (b *block) blocksOf(kind string) []*block {
	return slices.DeleteFunc(slices.Clone(b.blocks), func(nested *block) bool { return nested.kind != kind })
}

// find returns the deepest part on path that is written out.
func (n *node) find(path []string) *node {
	if len(path) == 0 {
		return n
	}
	if n.value.Type().IsTupleType() {
		if i, ok := index(path[0], len(n.children)); ok {
			return n.children[i].find(path[1:])
		}
		return n
	}
	for _, child := range n.children {
		if child.name == path[0] {
			return child.find(path[1:])
		}
	}
	return n
}

func index(step string, length int) (int, bool) {
	i, err := strconv.Atoi(step)
	return i, err == nil && i >= 0 && i < length
}

// nameAt is the place of an attribute's name.
func (n *node) nameAt() hcl.Range {
	at := n.at
	at.End = hcl.Pos{Line: at.Start.Line, Column: at.Start.Column + len([]rune(n.name)), Byte: at.Start.Byte + len(n.name)}
	return at
}
