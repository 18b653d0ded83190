package drift

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// offer is a tool's definition, or a server's instructions as the definition
// {"instructions": …}.
type offer struct {
	subject
	definition rawjson.Value
}

func instructionsOffer(server, text string) offer {
	return offer{subject{Server: server}, rawjson.EmptyObject.With("instructions", rawjson.String(text))}
}

// canonical returns what is compared of a definition. The name is in the
// subject, and _meta is for programs and may differ at each listing. Its ui is
// the exception, since that says who sees the tool and what a client loads for it.
func (o offer) canonical() rawjson.Value {
	return o.definition.With("name", "").With("_meta", "").WithPath([]string{"_meta", "ui"}, o.definition.Get("_meta", "ui")).Canonical()
}

// offers returns the tools of a catalog, and the instructions of each server
// that answered. To have none counts too, or a server could add them unnoticed.
func (c config) offers(catalog *sdk.Catalog) []offer {
	answered := map[string]bool{}
	for server := range catalog.Instructions {
		answered[server] = true
	}
	all := make([]offer, 0, len(catalog.Tools)+len(c.Servers))
	for _, tool := range catalog.Tools {
		if c.watches(tool.Server) {
			all = append(all, offer{subject{tool.Server, tool.Name}, tool.Definition})
			answered[tool.Server] = true
		}
	}
	for server := range answered {
		if c.watches(server) {
			all = append(all, instructionsOffer(server, catalog.Instructions[server]))
		}
	}
	return all
}

// refusals says of each subject that must not reach the model why not.
type refusals map[subject]string

// definitions checks what servers offer against the lock file, or else against
// what they offered before.
type definitions struct {
	config
	// judge reports the offers that have changed, and refuses some of them.
	judge func(context.Context, []offer) (refusals, error)

	mu sync.Mutex
	// passed has the digests of offers that need no second look, as they were sent.
	passed map[subject][][sha256.Size]byte
}

func newDefinitions(c config, lock lockFile) *definitions {
	d := &definitions{config: c, judge: memory{c}.judge, passed: map[subject][][sha256.Size]byte{}}
	if lock != nil {
		d.judge = (&locked{config: c, definitions: lock[c.Agent], basic: lock[c.Agent+basicSuffix], reported: map[subject][]string{}}).judge
	}
	return d
}

func (d *definitions) check(ctx context.Context, offers []offer) (refusals, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var unknown []offer
	var digests [][sha256.Size]byte
	for _, o := range offers {
		if sum := sha256.Sum256(o.definition.Bytes()); !slices.Contains(d.passed[o.subject], sum) {
			unknown, digests = append(unknown, o), append(digests, sum)
		}
	}
	refused, err := d.judge(ctx, unknown)
	if err != nil {
		return nil, err
	}
	for i, o := range unknown {
		if refused[o.subject] == "" {
			d.passed[o.subject] = withVariant(d.passed[o.subject], digests[i])
		}
	}
	return refused, nil
}

func (d *definitions) withholdTools(ctx context.Context, listing *sdk.Listing) error {
	refused, err := d.check(ctx, d.offers(listing.Catalog()))
	for _, tool := range listing.Tools {
		if reason := refused[subject{tool.Server, tool.Name}]; reason != "" {
			tool.Withhold("%s", reason)
		}
	}
	return err
}

func (d *definitions) withholdInstructions(ctx context.Context, e *sdk.Exchange) error {
	// A server that is slow to start is shown with none, which must not be learned.
	text := e.Result().Get("instructions").Text()
	if text == "" || !d.watches(e.Server) {
		return nil
	}
	refused, err := d.check(ctx, []offer{instructionsOffer(e.Server, text)})
	if len(refused) > 0 {
		e.SetResult("", "instructions")
	}
	return err
}

// maxVariants is how many definitions of a subject are known at once. There is
// more than one because a server may show each kind of client its own.
const maxVariants = 16

// withVariant adds a digest, and drops the oldest when there are too many.
func withVariant[D string | [sha256.Size]byte](digests []D, sum D) []D {
	return append(digests[max(0, len(digests)+1-maxVariants):], sum)
}
