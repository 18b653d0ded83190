package drift

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"sync"

	"github.com/belay-mcp/belay/sdk"
)

// subject is what can drift: a server's tool, or with no Tool its instructions.
type subject struct {
	Server string `json:"server"`
	Tool   string `json:"tool,omitzero"`
}

func (s subject) String() string {
	if s.Tool == "" {
		return "the instructions of server " + display(s.Server)
	}
	return "tool " + display(s.Tool) + " of server " + display(s.Server)
}

func (s subject) compare(other subject) int {
	return cmp.Or(cmp.Compare(s.Server, other.Server), cmp.Compare(s.Tool, other.Tool))
}

// finding returns a warning about s. Its key depends only on what is new, so
// calls that race, and replicas, agree on it.
func (s subject) finding(news, message string) sdk.Finding {
	return sdk.Finding{Key: digest(fmt.Sprintf("%q %q %s", s.Server, s.Tool, news)), Message: message, Server: s.Server, Tool: s.Tool}
}

var plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_][\w.-]{0,127}$`) })

// display returns a name for a message, in quotes unless it is a plain word.
func display(name string) string {
	if plainWord().MatchString(name) {
		return name
	}
	return quote(clip(name))
}

// acceptCommand returns the command that accepts a change of s. A server chooses
// the names of its tools, so only one that is safe to paste is filled in.
func (s subject) acceptCommand() string {
	flag, name, placeholder := "", s.Tool, "TOOL"
	if s.Tool == "" {
		flag, name, placeholder = "--instructions ", s.Server, "SERVER"
	}
	if !plainWord().MatchString(name) {
		name = placeholder
	}
	return "`belay drift accept " + flag + name + "`"
}

// digest returns the SHA-256 of text.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
