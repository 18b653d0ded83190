package drift

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay-mcp/belay/sdk"
)

// locked judges offers by the lock file alone.
type locked struct {
	config
	definitions, basic agentLock
	// reported spares the host the findings that it has logged.
	reported map[subject][]string
}

func (l *locked) judge(ctx context.Context, offers []offer) (refusals, error) {
	refused := refusals{}
	findings := map[string]sdk.Finding{}
	lockAgain := "`belay drift lock -a " + display(l.Agent) + "`"
	for _, o := range offers {
		c := change{o.subject, l.definitions[o.subject], o.canonical()}
		if c.before == c.after || l.basic[o.subject] == c.after {
			continue
		}
		refused[o.subject] = "it is not in " + lockName + ": review it with `belay drift diff`, then run " + lockAgain
		end := l.consequence("withheld until " + lockAgain)
		var finding sdk.Finding
		switch server := (subject{Server: o.Server}); {
		case !l.definitions[server].Exists():
			finding = server.finding("not locked", fmt.Sprintf("server %s is not in %s%s", display(o.Server), lockName, end))
		case !c.before.Exists():
			finding = o.finding("not locked "+digest(string(c.after)), fmt.Sprintf("%s is not in %s%s", o.subject, lockName, end))
		default:
			refused[o.subject] = "it differs from " + lockName + ": review it with `belay drift diff`, then run " + lockAgain
			finding = o.finding("unlike the lock "+digest(string(c.before+c.after)), c.summary()+end)
		}
		if !slices.Contains(l.reported[subject{finding.Server, finding.Tool}], finding.Key) {
			findings[finding.Key] = finding
		}
	}

	until := time.Now().Add(storePatience)
	var work errgroup.Group
	work.SetLimit(groups)
	for _, finding := range findings {
		work.Go(func() error { return l.announce(ctx, until, finding) })
	}
	if err := work.Wait(); err != nil {
		return nil, err
	}
	for key, finding := range findings {
		s := subject{finding.Server, finding.Tool}
		l.reported[s] = withVariant(l.reported[s], key)
	}
	return refused, nil
}
